"""A back-off n-gram model, looked up exactly. csrc/ngrams.pxi describes the trie."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from wfst_asr._kernels.ngram import NGRAM, advance, link_suffixes
from wfst_asr.arrays import offsets_of
from wfst_asr.data.words import UNKNOWN, Vocabulary, is_unknown
from wfst_asr.errors import FileError, StrPath
from wfst_asr.lm.arpa import Section, read_arpa

MISSING_WORD_COST = 100 * np.log(10)  # KenLM's, for a model that has no unknown word


def _build_trie(words: Sequence[str], sections: list[Section], name: str) -> list[np.ndarray]:
    """The nodes of each order, from the empty history up, with no suffixes yet."""
    levels = [np.zeros(1, NGRAM)]
    ancestors = [np.zeros(len(section.words), np.int64) for section in sections]
    for depth, section in enumerate(sections):
        own, *longer = (
            ancestors[order] << 32 | sections[order].words[:, depth]
            for order in range(depth, len(sections))
        )
        order = np.argsort(own)
        keys, costs = own[order], section.costs[order]
        if len(repeats := np.flatnonzero(keys[1:] == keys[:-1])):
            spelled = " ".join(words[word] for word in section.words[order[repeats[0]]])
            raise FileError(name, f'lists the {depth + 1}-gram "{spelled}" twice')
        places = [_search(keys, prefixes) for prefixes in longer]
        padded = np.append(keys, -1)
        absent = [wanted[padded[at] != wanted] for wanted, at in zip(longer, places, strict=True)]
        if any(map(len, absent)):  # pruning can remove the prefix of an n-gram that it keeps
            added = np.unique(np.concatenate(absent))
            at = np.searchsorted(keys, added)
            keys, costs = np.insert(keys, at, added), np.insert(costs, at, [np.nan, 0], axis=0)
            places = [_search(keys, prefixes) for prefixes in longer]
        ancestors[depth + 1 :] = places

        children = offsets_of(np.bincount(keys >> 32, minlength=len(levels[-1])))
        levels[-1]["first_child"] = sum(map(len, levels)) + children[:-1]
        level = np.zeros(len(keys), NGRAM)
        level["word"], level["cost"] = keys & 0xFFFFFFFF, costs[:, 0]
        if longer:
            level["backoff_cost"] = costs[:, 1]
        levels.append(level)
    levels[-1]["first_child"] = sum(map(len, levels))
    return levels


def _search(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """searchsorted, which is several times faster on millions of keys if they come in order."""
    order = np.argsort(wanted)
    places = np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(keys, wanted[order])
    return places


class NgramModel:
    """Words, and the cost of each after any history."""

    def __init__(self, words: Sequence[str], nodes: np.ndarray, name: str) -> None:
        self.words, self.nodes, self.name = words, nodes, name
        self._vocabulary = Vocabulary(words)
        self.begin_word, self.end_word = map(self._vocabulary.find, ("<s>", "</s>"))
        self.unknown_word = next(index for index, word in enumerate(words) if is_unknown(word))
        self._mapped: tuple[Sequence[str], np.ndarray] | None = None

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read an ARPA file of any order, plain or compressed."""
        return cls.from_sections(*read_arpa(path), name=str(path))

    @classmethod
    def from_sections(cls, words: list[str], sections: list[Section], name: str) -> Self:
        sections = sections.copy()
        while not len(sections[-1].words):
            sections.pop()
        if not any(map(is_unknown, words)):
            sections[0] = Section(
                np.append(sections[0].words, [[len(words)]], axis=0),
                np.append(sections[0].costs, [[MISSING_WORD_COST, 0]], axis=0),
            )
            words = [*words, UNKNOWN]
        levels = _build_trie(words, sections, name)
        end = np.array([(0, 0, 0, sum(map(len, levels)), 0)], NGRAM)
        nodes = np.concatenate([*levels, end])
        link_suffixes(nodes)
        return cls(words, nodes, name)

    @cached_property
    def order_offsets(self) -> list[int]:
        """The n-grams of order n are nodes ``order_offsets[n]:order_offsets[n + 1]``."""
        offsets = [0]
        while offsets[-1] < len(self.nodes) - 1:
            offsets.append(int(self.nodes["first_child"][offsets[-1]]))
        return offsets

    @property
    def order(self) -> int:
        return len(self.order_offsets) - 2

    @property
    def start(self) -> int:
        """The history at the start of a sentence."""
        return 0 if self.begin_word is None else 1 + self.begin_word

    def index(self, word: str) -> int:
        """The number of a word in any letter case, or of the unknown word."""
        found = self._vocabulary.find(word)
        return self.unknown_word if found is None else found

    def indices(self, words: Sequence[str]) -> np.ndarray:
        """``index`` for a whole vocabulary. The lattices of a batch all ask for the same one."""
        mapped = self._mapped
        if mapped is None or mapped[0] is not words:
            mapped = self._mapped = words, np.array([self.index(w) for w in words], np.int32)
        return mapped[1]

    def advance(self, history: int, word: str) -> tuple[float, int]:
        """The cost of a word after a history, and the history that results."""
        return advance(self.nodes, history, self.index(word))

    def cost(self, sentence: str | Iterable[str]) -> float:
        """The negated natural log of a whole sentence's probability, its end included."""
        total, history = 0.0, self.start
        for word in sentence.split() if isinstance(sentence, str) else sentence:
            cost, history = self.advance(history, word)
            total += cost
        if self.end_word is not None:
            total += advance(self.nodes, history, self.end_word)[0]
        return total


def as_ngram_model(lm: NgramModel | StrPath) -> NgramModel:
    return lm if isinstance(lm, NgramModel) else NgramModel.load(lm)
