"""What the numbers in a lattice stand for. All lattices from one graph share one copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.hmm import EXIT, Transitions
from wfst_asr.acoustic.phones import mark


@dataclass(frozen=True, eq=False)
class Symbols:
    words: Sequence[str]
    """Word 0 is no word: a silence."""
    phones: Sequence[str]
    """The names of the base phones."""
    transitions: Transitions
    fingerprint: str
    """That of the model."""

    @cached_property
    def ended_phones(self) -> np.ndarray:
        """The marked phone that each transition ends, or 0."""
        table = self.transitions.table
        return np.where(table["next_state"] == EXIT, table["phone"], 0).astype(np.int32)

    def write(self, writer: storage.Writer) -> None:
        writer.meta.update(phones=list(self.phones), fingerprint=self.fingerprint)
        writer.add_strings("words", self.words)
        self.transitions.write(writer)

    @classmethod
    def read(cls, reader: storage.Reader) -> Self:
        transitions, phones = Transitions.read(reader), list(reader.meta["phones"])
        storage.require(
            storage.within(transitions.table["phone"], 0, mark(len(phones), 0)),
            "it lacks a phone's name",
        )
        return cls(reader.strings("words"), phones, transitions, reader.meta["fingerprint"])
