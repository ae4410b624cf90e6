"""L: marked phones in, words out, with an optional silence before and after every word."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from wfst_asr.acoustic.phones import PhoneSet, mark_words
from wfst_asr.arrays import offsets_of, row_numbers
from wfst_asr.data.lexicon import Lexicon, Pronunciation
from wfst_asr.data.words import UNKNOWN, Vocabulary, is_unknown
from wfst_asr.errors import OptionError
from wfst_asr.fst.flat import Arcs, Fst
from wfst_asr.lattice.speller import Speller

_AFTER_WORD, _BEFORE_WORD = 0, 1  # L's two hubs. Only the first may take a silence.


class Pronouncer:
    """Looks words up in a lexicon, in any letter case, and spells them in a model's phones."""

    def __init__(self, lexicon: Lexicon, phones: PhoneSet) -> None:
        self.phones, self.source = phones, lexicon.source
        self.unknown = [Pronunciation(UNKNOWN, (phones.names[phones.unknown],))]
        self._entries: dict[str, list[Pronunciation]] = {}
        for entry in lexicon.restricted_to(phones.names).entries:
            self._entries.setdefault(entry.word, []).append(entry)
        self.vocabulary = Vocabulary(list(self._entries))

    def __call__(self, word: str) -> list[Pronunciation]:
        """The word's pronunciations: none if the lexicon lacks it."""
        index = self.vocabulary.find(word)
        if index is None:
            return self.unknown if is_unknown(word) else []
        return self._entries[self.vocabulary.words[index]]


@dataclass(frozen=True, eq=False)
class Pronunciations:
    """The pronunciations of a graph's words, as ragged rows of marked phones."""

    phone_set: PhoneSet
    num_words: int
    words: np.ndarray
    costs: np.ndarray
    offsets: np.ndarray
    phones: np.ndarray
    silence_probability: float

    @classmethod
    def of(
        cls, words: Sequence[str], pronouncer: Pronouncer, silence_probability: float = 0.5
    ) -> Self:
        """``words`` starts with epsilon, which has none."""
        if not 0 <= silence_probability < 1:
            raise OptionError(
                f"the silence probability must be from 0 to below 1, not {silence_probability}"
            )
        found = [pronouncer(word) for word in words[1:]]
        entries = [entry for entries in found for entry in entries]
        numbers = {name: base for base, name in enumerate(pronouncer.phones.names)}
        bases = np.array([numbers[phone] for entry in entries for phone in entry.phones], np.int32)
        offsets = offsets_of([len(entry.phones) for entry in entries])
        return cls(
            pronouncer.phones,
            len(words),
            1 + row_numbers(offsets_of(list(map(len, found)))),
            np.array([entry.cost for entry in entries], np.float32),
            offsets,
            mark_words(bases, offsets),
            silence_probability,
        )

    @property
    def no_silence_cost(self) -> float:
        return -math.log1p(-self.silence_probability)

    @property
    def silence_cost(self) -> float:
        return -math.log(self.silence_probability) if self.silence_probability else 0.0

    def spellings(self) -> list[tuple[int, ...]]:
        phones, offsets = self.phones.tolist(), self.offsets.tolist()
        return [tuple(phones[a:b]) for a, b in pairwise(offsets)]

    @cached_property
    def homophone_numbers(self) -> np.ndarray:
        """1, 2, 3 ... along each set of equal pronunciations, and 0 for a unique one.

        Only these need disambiguating: with position marks, none is a prefix of another.
        """
        spellings = self.spellings()
        totals, seen = Counter(spellings), Counter[tuple[int, ...]]()
        numbers = np.zeros(len(spellings), np.int32)
        for index, spelling in enumerate(spellings):
            if totals[spelling] > 1:
                numbers[index] = seen[spelling] = seen[spelling] + 1
        return numbers

    @property
    def num_auxiliary(self) -> int:
        """How many disambiguation symbols L reads, ``#0`` included. They follow the phones."""
        return 1 + int(self.homophone_numbers.max(initial=0))

    def speller(self) -> Speller:
        """Charges each word for a gap with no silence; a silence then pays the difference."""
        word_cost, silence_cost = self.no_silence_cost, self.silence_cost - self.no_silence_cost
        if not self.costs.any():
            return Speller.from_marks(self.phone_set.num_marked, word_cost, silence_cost)
        costs = (self.costs + word_cost).tolist()
        entries = zip(self.words.tolist(), self.spellings(), costs, strict=True)
        silence = 0, [self.phone_set.optional_silence], silence_cost
        return Speller.from_pronunciations([silence, *entries])


def make_l(entries: Pronunciations) -> Fst:
    """L with no input epsilons, sorted by output label. It passes G's ``#0`` through."""
    backoff = entries.phone_set.num_marked
    homophones = np.flatnonzero(entries.homophone_numbers)
    labels = np.insert(
        entries.phones,
        entries.offsets[homophones + 1],
        backoff + entries.homophone_numbers[homophones],
    )
    offsets = offsets_of(np.diff(entries.offsets) + (entries.homophone_numbers > 0))
    is_last = np.zeros(len(labels), bool)
    is_last[offsets[1:] - 1] = True
    targets = np.where(is_last, _AFTER_WORD, _BEFORE_WORD + np.cumsum(~is_last))
    first, later = offsets[:-1], np.flatnonzero(~is_last) + 1

    batches = [Arcs(targets[later - 1], labels[later], 0, 0, targets[later])]
    finals = np.full(2 + len(later), np.inf)
    for hub, cost in ((_AFTER_WORD, entries.no_silence_cost), (_BEFORE_WORD, 0.0)):
        batches.append(
            Arcs(hub, labels[first], entries.words, entries.costs + cost, targets[first])
        )
        batches.append(Arcs(hub, backoff, entries.num_words, cost, _BEFORE_WORD))
        finals[hub] = cost
    if entries.silence_probability:
        silence = entries.phone_set.optional_silence
        batches.append(Arcs(_AFTER_WORD, silence, 0, entries.silence_cost, _BEFORE_WORD))
    return Fst.from_arcs(batches, finals)
