"""A class-based model: P(word | history) = P(class | earlier classes) P(word | class)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from wfst_asr import storage
from wfst_asr.errors import FileError, StrPath
from wfst_asr.lm.base import TrieModel, word_step
from wfst_asr.lm.interface import Component
from wfst_asr.lm.ngram import NgramModel, stored_words


class ClassModel(TrieModel):
    """``classes`` gives each word's number in ``ngrams``, and ``member_costs`` its cost there."""

    def __init__(
        self,
        words: Sequence[str],
        classes: np.ndarray,
        member_costs: np.ndarray,
        ngrams: NgramModel,
        name: str,
    ) -> None:
        super().__init__(words, name)
        self.classes, self.member_costs = classes.astype("<i4"), member_costs.astype("<f4")
        self.ngrams = ngrams

    @classmethod
    def load(cls, path: StrPath) -> Self:
        reader = storage.Reader(path, "lm")
        if "classes" not in reader:
            raise FileError(path, "is an n-gram model, not a class model")
        ngrams = NgramModel.read(reader, str(path))
        with storage.checking(path):
            words = stored_words(reader, "members")
            classes, costs = reader.array("classes", "<i4"), reader.array("member_costs", "<f4")
            storage.require(len(words) == len(classes) == len(costs), "its lists differ in length")
            storage.require(storage.within(classes, 0, len(ngrams.words)), "a class is missing")
            storage.require(np.isfinite(costs).all(), "a cost is not a number")
        return cls(words, classes, costs, ngrams, str(path))

    def save(self, path: StrPath) -> None:
        with storage.writing(path, "lm") as writer:
            self.ngrams.write(writer)
            writer.add_strings("members", self.words)
            writer.add_all({"classes": self.classes, "member_costs": self.member_costs})

    def classmates(self, word: str) -> list[str]:
        """The words in the class of this one, the most frequent first."""
        members = np.flatnonzero(self.classes == self.classes[self.index(word)])
        return [self.words[i] for i in members[np.argsort(self.member_costs[members], stable=True)]]

    @property
    def start(self) -> int:
        return self.ngrams.start

    def advance(self, history: int, word: str) -> tuple[float, int]:
        return word_step(self.own_components[0], history, self.index(word))

    def final_cost(self, history: int) -> float:
        return self.ngrams.final_cost(history)

    def _make_components(self) -> list[Component]:
        (component,) = self.ngrams.own_components
        return [component._replace(tokens=self.classes, extra_costs=self.member_costs)]
