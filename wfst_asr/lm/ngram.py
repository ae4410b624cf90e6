"""A back-off n-gram model, looked up exactly. csrc/ngrams.pxi describes the trie."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from wfst_asr import storage
from wfst_asr._kernels.ngram import NGRAM, advance, is_sound
from wfst_asr.arrays import row_numbers
from wfst_asr.data.words import UNKNOWN, is_unknown
from wfst_asr.errors import FileError, StrPath
from wfst_asr.lm.arpa import MAX_ORDER, Section, read_arpa
from wfst_asr.lm.arpa_writer import write_arpa
from wfst_asr.lm.base import TrieModel, end_step
from wfst_asr.lm.cache import compiled_once
from wfst_asr.lm.interface import Component
from wfst_asr.lm.trie import build_trie

MISSING_WORD_COST = 100 * np.log(10)  # KenLM's, for a model that has no unknown word
_BLOCK_ROWS = 1 << 16


def stored_words(reader: storage.Reader, name: str) -> list[str]:
    words = reader.strings(name)
    storage.require(any(map(is_unknown, words)), "it has no unknown word")
    storage.require(all(words), "it has an empty word")
    return words


class NgramModel(TrieModel):
    """Words, and the cost of each after any history."""

    def __init__(self, words: Sequence[str], nodes: np.ndarray, name: str) -> None:
        super().__init__(words, name)
        self.nodes = nodes

    @classmethod
    def load(cls, path: StrPath, cache: bool = True) -> Self:
        """Open a compiled model, or read an ARPA file of any order, plain or compressed.

        With ``cache``, a large ARPA file is compiled once, and opens at once afterwards.
        """

        def parse() -> Any:
            return cls.from_sections(*read_arpa(path), name=str(path))

        def reopen(compiled: StrPath) -> Any:
            reader = storage.Reader(compiled, "lm")
            if "classes" in reader:
                problem = "is a class model, which can score and rescore; this needs word n-grams"
                raise FileError(compiled, problem)
            return cls.read(reader, str(path))

        if storage.kind_of(path):
            return reopen(path)
        return compiled_once(path, parse, reopen) if cache else parse()

    @classmethod
    def read(cls, reader: storage.Reader, name: str) -> Self:
        with storage.checking(reader.path):
            words, nodes = stored_words(reader, "words"), reader.array("nodes", NGRAM)
            storage.require(is_sound(nodes, len(words), MAX_ORDER), "its n-grams form no trie")
        return cls(words, nodes, name)

    def write(self, writer: storage.Writer) -> None:
        writer.add_strings("words", self.words)
        writer.add("nodes", self.nodes)

    def save(self, path: StrPath) -> None:
        """Store the compiled form, which is opened by memory-mapping."""
        with storage.writing(path, "lm") as writer:
            self.write(writer)

    def write_arpa(self, path: StrPath) -> None:
        """Write an ARPA file, compressed if its name ends in .gz, .xz or .bz2."""
        # Back-off weights on the last order count only if an empty one follows.
        backs_off = self.nodes["backoff_cost"][self.level(self.order)].any()
        write_arpa(path, self.words, self.counts + [0] * int(backs_off), self._blocks())

    def _blocks(self) -> Iterator[Section]:
        parents = self.parents()
        for order in range(1, self.order + 1):
            level = self.level(order)
            for first in range(level.start, level.stop, _BLOCK_ROWS):
                block = self.nodes[first : min(first + _BLOCK_ROWS, level.stop)]
                words = np.empty((len(block), order), np.int32)
                at = np.arange(first, first + len(block))
                for column in reversed(range(order)):
                    words[:, column], at = self.nodes["word"][at], parents[at]
                yield Section(words, np.column_stack([block["cost"], block["backoff_cost"]]))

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
        return cls(words, build_trie(words, sections, name), name)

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

    def level(self, order: int) -> slice:
        """The nodes of one order."""
        return slice(*self.order_offsets[order : order + 2])

    def parents(self) -> np.ndarray:
        """For each node, the node of all its words but the last."""
        return np.insert(row_numbers(self.nodes["first_child"]), 0, 0)

    @property
    def counts(self) -> list[int]:
        """The number of n-grams of each order, from 1 up."""
        return np.diff(self.order_offsets[1:]).tolist()

    @property
    def start(self) -> int:
        """The history at the start of a sentence."""
        return 0 if self.begin_word is None else 1 + self.begin_word

    def advance(self, history: int, word: str) -> tuple[float, int]:
        """The cost of a word after a history, and the history that results."""
        return advance(self.nodes, history, self.index(word))

    def final_cost(self, history: int) -> float:
        return end_step(self.own_components[0], history)

    def _make_components(self) -> list[Component]:
        tokens = np.arange(len(self.words), dtype=np.int32)
        end = -1 if self.end_word is None else self.end_word
        return [Component(self.nodes, tokens, np.zeros(len(tokens), "f4"), self.start, end, 0.0)]


def as_ngram_model(lm: NgramModel | StrPath) -> NgramModel:
    return lm if isinstance(lm, NgramModel) else NgramModel.load(lm)
