"""Graphs that accept one transcript each, for alignment."""

from collections.abc import Mapping, Sequence

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.arrays import ranges
from wfst_asr.data.words import UNKNOWN
from wfst_asr.fst.algebra import Engine, determinize_composition
from wfst_asr.fst.flat import Fst
from wfst_asr.graph.build import compose_hclg
from wfst_asr.graph.grammar import sentence_fst
from wfst_asr.graph.lexicon import Pronunciations, make_l
from wfst_asr.graph.pronouncer import Pronouncer

# A transcript's graph is small, so minimizing it would cost more than it saves.
_UNMINIMIZED = Engine(determinize_composition, lambda fst: fst)


class Transcripts:
    """Transcripts as word numbers, with one L for them all.

    A word that the lexicon lacks keeps its spelling, and is pronounced as the unknown word.
    """

    def __init__(self, texts: Mapping[str, str], pronouncer: Pronouncer) -> None:
        numbers = {"": 0}
        self.unknown_words: set[int] = set()
        self.sentences: dict[str, list[int]] = {}
        for name, text in texts.items():
            self.sentences[name] = sentence = []
            for word in pronouncer.split(text):
                sentence.append(numbers.setdefault(word, len(numbers)))
                if not pronouncer(word):
                    self.unknown_words.add(sentence[-1])
        self.words: Sequence[str] = list(numbers)
        spoken = [UNKNOWN if n in self.unknown_words else word for word, n in numbers.items()]
        self.pronunciations = Pronunciations.of(spoken, pronouncer)
        self._lexicon = make_l(self.pronunciations)

    def compose(self, model: Model, name: str) -> Fst:
        """HCLG for one transcript."""
        G, num_auxiliary = sentence_fst(self.sentences[name]), self.pronunciations.num_auxiliary
        return compose_hclg(model, self._lexicon, G, num_auxiliary, _UNMINIMIZED)

    def first_phones(self, name: str) -> np.ndarray:
        """The marked phones of a transcript, with each word in its first pronunciation."""
        entries = self.pronunciations
        first = np.searchsorted(entries.words, self.sentences[name])
        starts = entries.offsets[first]
        return entries.phones[ranges(starts, entries.offsets[first + 1] - starts)]
