"""What the numbers in a lattice stand for. All lattices from one graph share one copy.

A lattice in which words were spelled out adds those as its own, after the graph's.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.hmm import EXIT, Transitions
from wfst_asr.acoustic.phones import Position, mark
from wfst_asr.data.words import Vocabulary, is_unknown

if TYPE_CHECKING:
    from wfst_asr.acoustic.model import Model


@dataclass(frozen=True)
class _Extended(Sequence[str]):
    """Two lists end to end, without a copy of the long one."""

    shared: Sequence[str]
    own: Sequence[str]

    def __len__(self) -> int:
        return len(self.shared) + len(self.own)

    def __iter__(self) -> Iterator[str]:
        return chain(self.shared, self.own)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or index < 0:
            return list(self)[index]
        return (
            self.shared[index] if index < len(self.shared) else self.own[index - len(self.shared)]
        )


@dataclass(frozen=True, eq=False)
class Symbols:
    words: Sequence[str]
    """Word 0 is no word: a silence."""
    phones: Sequence[str]
    """The names of the base phones."""
    transitions: Transitions
    fingerprint: str
    """That of the model."""

    @property
    def shared_words(self) -> Sequence[str]:
        """Those of the graph."""
        return self.words.shared if isinstance(self.words, _Extended) else self.words

    @property
    def own_words(self) -> Sequence[str]:
        return self.words.own if isinstance(self.words, _Extended) else ()

    def with_own_words(self, words: Sequence[str]) -> Self:
        """With these in the place of any that it has."""
        if not words and not self.own_words:
            return self
        shared = self.shared_words
        return replace(self, words=_Extended(shared, tuple(words)) if words else shared)

    def pooled(self, labels: np.ndarray, pool: dict[str, int]) -> np.ndarray:
        """``labels``, with its own words numbered as in a ``pool`` of them, which grows."""
        first, labels = len(self.shared_words), labels.copy()
        numbers = np.array([pool.setdefault(word, len(pool)) for word in self.own_words], int)
        labels[labels >= first] = first + numbers[labels[labels >= first] - first]
        return labels

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @cached_property
    def is_unknown(self) -> np.ndarray:
        return np.array(list(map(is_unknown, self.words)))

    @cached_property
    def _in_capitals(self) -> bool:
        sample = self.words[:: len(self.words) // 1000 + 1]
        plain = [word for word in sample if not word.startswith(("<", "["))]
        return 2 * sum(map(str.isupper, plain)) > len(plain)

    def recase(self, word: str) -> str:
        """In the letter case that most of the words have."""
        return word.upper() if self._in_capitals else word.lower()

    @cached_property
    def spelled_tokens(self) -> np.ndarray:
        """The letter that each transition of a CTC model adds to an unknown word, or -1."""
        table, unknown = self.transitions.table, mark(len(self.phones) - 1, Position.SINGLE)
        spells = (table["phone"] == unknown) & (table["pdf"] != self.transitions.blank)
        return np.where(spells, table["pdf"], -1).astype(np.int32)

    @cached_property
    def ended_phones(self) -> np.ndarray:
        """The marked phone that each transition ends, or 0."""
        table = self.transitions.table
        return np.where(table["next_state"] == EXIT, table["phone"], 0).astype(np.int32)

    def fit(self, model: "Model") -> bool:
        """Whether these are the model's. A fingerprint alone would vouch for damaged tables."""
        return (
            self.fingerprint == model.fingerprint
            and list(self.phones) == list(model.phones.names)
            and self.transitions.blank == model.transitions.blank
            and np.array_equal(self.transitions.keys, model.transitions.keys)
        )

    def write(self, writer: storage.Writer) -> None:
        writer.meta.update(phones=list(self.phones), fingerprint=self.fingerprint)
        writer.add_strings("words", self.shared_words)
        self.transitions.write(writer)

    @classmethod
    def read(cls, reader: storage.Reader) -> Self:
        transitions, phones = Transitions.read(reader), reader.value("phones", list[str])
        storage.require(
            storage.within(transitions.table["phone"], 0, mark(len(phones), 0)),
            "it lacks a phone's name",
        )
        storage.require(
            transitions.blank is None or storage.within(transitions.table["pdf"], 0, len(phones)),
            "it lacks a token's name",
        )
        storage.require(words := reader.strings("words"), "it has no words")
        return cls(words, phones, transitions, reader.value("fingerprint", str))
