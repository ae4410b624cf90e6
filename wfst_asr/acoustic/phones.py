"""The phone set, and phones marked with their position in the word.

Graphs and trees work on marked phones, numbered ``1 + 5 * base + position``. Number 0 pads the
context at the ends of an utterance. The marks make word boundaries visible in an alignment.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self, TypeVar

import numpy as np

from wfst_asr import storage
from wfst_asr.typed import fields_of

Phones = TypeVar("Phones", int, np.ndarray)


class Position(IntEnum):
    OUTSIDE = 0  # the optional silence between words
    BEGIN = 1
    END = 2
    INSIDE = 3
    SINGLE = 4


POSITION_SUFFIXES = ("", "_B", "_E", "_I", "_S")


def mark(base: Phones, position: Phones | int) -> Phones:
    return 1 + len(Position) * base + position


def base_of(phone: Phones) -> Phones:
    return (phone - 1) // len(Position)


def position_of(phone: Phones) -> Phones:
    return (phone - 1) % len(Position)


def mark_words(bases: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Mark pronunciations that lie end to end in ``bases``."""
    positions = np.full(len(bases), Position.INSIDE, np.int32)
    positions[offsets[:-1]] = Position.BEGIN
    positions[offsets[1:] - 1] = np.where(np.diff(offsets) == 1, Position.SINGLE, Position.END)
    return mark(bases, positions)


@dataclass(frozen=True)
class PhoneSet:
    """The names of the base phones, and which of them are not speech."""

    names: Sequence[str]
    silence: int
    """The phone that may come between words."""
    unknown: int
    """The phone that pronounces the unknown word."""
    are_letters: bool = False
    """Whether words are pronounced as they are spelled, so that none needs a lexicon entry."""
    delimiter: int | None = None
    """In a CTC model, the phone of the token between words."""

    @classmethod
    def around(cls, phones: Sequence[str], are_letters: bool = False) -> Self:
        """A lexicon's phones, with SIL and SPN added unless it has them in some letter case."""
        special = [
            next((phone for phone in phones if phone.upper() == name), name)
            for name in ("SIL", "SPN")
        ]
        return cls(special + [phone for phone in phones if phone not in special], 0, 1, are_letters)

    @classmethod
    def read(cls, reader: storage.Reader) -> Self:
        self = cls(**fields_of(cls, reader.meta["phones"]))
        storage.require(
            {self.silence, self.unknown} <= set(range(len(self.names))),
            "its silence or its unknown phone is not one of its phones",
        )
        return self

    @property
    def num_marked(self) -> int:
        """One more than the highest number of a marked phone."""
        return mark(len(self.names), 0)

    @property
    def optional_silence(self) -> int:
        return mark(self.silence, Position.OUTSIDE)

    @property
    def gaps(self) -> list[int]:
        """The phones outside words: the silence and, in a CTC model, a gap of blanks alone."""
        bases = (self.silence, self.delimiter)
        return [mark(base, Position.OUTSIDE) for base in bases if base is not None]

    def marked_names(self) -> list[str]:
        return ["<eps>", *(name + suffix for name in self.names for suffix in POSITION_SUFFIXES)]
