"""A confusion network: a row of places, each with the words that compete for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wfst_asr.lattice.hypothesis import Hypothesis, Span

NO_WORD = ""


class Slot(NamedTuple):
    start: float
    end: float
    posteriors: dict[str, float]
    """The likeliest word first. The empty string stands for no word."""

    @property
    def best(self) -> Span:
        word, posterior = next(iter(self.posteriors.items()))
        return Span(word, self.start, self.end, min(posterior, 1.0))

    def __str__(self) -> str:
        words = (f"{word or '-'} {posterior:.2f}" for word, posterior in self.posteriors.items())
        return f"{self.start:6.2f} {self.end:6.2f}  " + "  ".join(words)


@dataclass(frozen=True)
class ConfusionNetwork:
    slots: tuple[Slot, ...]
    complete: bool = True

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, index: int) -> Slot:
        return self.slots[index]

    def __iter__(self) -> Iterator[Slot]:
        return iter(self.slots)

    def __str__(self) -> str:
        return "\n".join(map(str, self.slots))

    def best_path(self) -> Hypothesis:
        """The winner of each slot, with its posterior as its confidence."""
        words = [slot.best for slot in self.slots if slot.best.text != NO_WORD]
        return Hypothesis(without_overlaps(words), complete=self.complete)


def without_overlaps(words: Sequence[Span]) -> tuple[Span, ...]:
    """Times that are averages over paths can cross. Neighbours then meet half way."""
    parted: list[Span] = []
    for word in words:
        if parted and word.start < parted[-1].end:
            last = parted[-1]
            middle = max(round((word.start + last.end) / 2, 2), last.start)
            parted[-1] = last._replace(end=middle)
            word = word._replace(start=middle, end=max(word.end, middle))
        parted.append(word)
    return tuple(parted)
