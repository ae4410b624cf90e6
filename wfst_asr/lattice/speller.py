"""The automaton over phones that tells where words end, and what L charged for them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from wfst_asr import storage
from wfst_asr._kernels.word_align import ANY_WORD
from wfst_asr.acoustic.phones import Position, position_of

_DTYPES = ("<u8", "<i4", "<u8", "<f4")
_GREATEST = 2**64 - 1


def _table(entries: Mapping[tuple[int, int], Any], dtype: str) -> tuple[np.ndarray, np.ndarray]:
    keys = np.array([*(state << 32 | label for state, label in entries), _GREATEST], "<u8")
    order = np.argsort(keys)
    return keys[order], np.array([*entries.values(), next(iter(entries.values()))], dtype)[order]


class Speller(NamedTuple):
    """Two sorted tables: (state, phone) to the next state, and (state, word) to costs.

    State 0 is the start of a word, and word 0 is silence.
    """

    step_keys: np.ndarray
    step_targets: np.ndarray
    word_keys: np.ndarray
    word_costs: np.ndarray
    """A word's cost after a word, its cost after a silence, and the cost of a silence after it.

    A silence's own row holds, third, the cost of a silence that opens the utterance.
    """

    @classmethod
    def from_marks(cls, num_marked: int, word_costs: Sequence[float], opening: float) -> Self:
        """Position marks alone find the boundaries, where all pronunciations cost the same."""
        start, inside, word, silence = range(4)
        moves = {
            Position.OUTSIDE: (start, silence),
            Position.BEGIN: (start, inside),
            Position.INSIDE: (inside, inside),
            Position.END: (inside, word),
            Position.SINGLE: (start, word),
        }
        steps = {}
        for phone in range(1, num_marked):
            source, target = moves[Position(position_of(phone))]
            steps[source, phone] = target
        ends = {(word, ANY_WORD): word_costs, (silence, 0): (0, 0, opening)}
        return cls(*_table(steps, "<i4"), *_table(ends, "<f4"))

    @classmethod
    def from_pronunciations(
        cls, entries: Iterable[tuple[int, Sequence[int], Sequence[float]]]
    ) -> Self:
        """A prefix tree of (word, phones, costs) entries."""
        steps: dict[tuple[int, int], int] = {}
        ends = {}
        for word, phones, cost in entries:
            state = 0
            for phone in phones:
                state = steps.setdefault((state, phone), len(steps) + 1)
            ends[state, word] = cost
        return cls(*_table(steps, "<i4"), *_table(ends, "<f4"))

    def write(self, writer: storage.Writer) -> None:
        writer.add_all({f"speller/{name}": array for name, array in self._asdict().items()})

    @classmethod
    def read(cls, reader: storage.Reader) -> Self:
        self = cls(
            *map(reader.array, (f"speller/{name}" for name in cls._fields), _DTYPES, (1, 1, 1, 2))
        )
        storage.require(
            self.word_costs.shape[1] == 3 and storage.within(np.abs(self.word_costs), 0, 10**30),
            "its pronunciations' costs are out of range",
        )
        for keys, values in (self[:2], self[2:]):
            storage.require(
                len(keys) == len(values) and keys[-1] == _GREATEST and (keys[1:] > keys[:-1]).all(),
                "its table of pronunciations is out of order",
            )
        storage.require(
            storage.within(self.step_targets, 0, len(self.step_targets) + len(Position)),
            "its table of pronunciations points outside itself",
        )
        return self
