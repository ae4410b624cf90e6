"""The word lattice."""

import math
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr._kernels.paths import shortest_path
from wfst_asr._kernels.rescore import rescore
from wfst_asr.acoustic.phones import base_of
from wfst_asr.arrays import ranges
from wfst_asr.errors import OptionError, StrPath
from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.lattice.symbols import Symbols
from wfst_asr.lm.ngram import NgramModel, as_ngram_model

MAX_ARCS = 50_000_000


def check_scale(acoustic_scale: float) -> None:
    if not 1e-6 <= acoustic_scale <= 1e6:
        raise OptionError(f"the acoustic scale must be a positive number, not {acoustic_scale}")


@dataclass(frozen=True, eq=False, repr=False)
class Lattice:
    """The likely word sequences of an utterance, each once, with its best alignment.

    States are in topological order, from the start (0) to the only final state (the last). An arc
    spans exactly one word or one silence. A lattice never changes: methods return new ones.
    """

    arcs: np.ndarray
    """Sorted by source. Fields: source, target, word, acoustic_cost, lm_cost, lexical_cost, and
    first_run and num_runs, which point into ``runs``."""
    frames: np.ndarray
    """The time of each state, in frames."""
    runs: np.ndarray
    """Alignments: a transition, and the number of frames spent in the HMM state that it leaves."""
    symbols: Symbols
    frame_shift: float
    acoustic_scale: float
    """The scale that the lattice was made with, and the default for what is computed from it."""
    lm: str
    """The name of the language model whose costs the arcs carry."""
    complete: bool = True
    """False if no path reached a final state of the graph."""

    def __repr__(self) -> str:
        return f"<Lattice of {len(self.arcs)} arcs over {self.duration:.2f} s>"

    @property
    def duration(self) -> float:
        return self._seconds(self.frames[-1])

    def _seconds(self, frame: int) -> float:
        return round(float(frame) * self.frame_shift, 6)

    def costs(self, acoustic_scale: float | None = None, word_penalty: float = 0.0) -> np.ndarray:
        """Each arc's whole cost."""
        scale = self.acoustic_scale if acoustic_scale is None else acoustic_scale
        check_scale(scale)
        if not math.isfinite(word_penalty):
            raise OptionError(f"the word penalty must be a finite number, not {word_penalty}")
        arcs = self.arcs
        costs = scale * arcs["acoustic_cost"].astype(np.float64) + arcs["lm_cost"]
        return costs + arcs["lexical_cost"] + word_penalty * (arcs["word"] != 0)

    def best_path(
        self, acoustic_scale: float | None = None, word_penalty: float = 0.0, phones: bool = False
    ) -> Hypothesis:
        """The cheapest word sequence, with the times of its words and, on request, its phones."""
        costs = self.costs(acoustic_scale, word_penalty)
        path = shortest_path(self.arcs["source"], self.arcs["target"], costs)
        return self.hypothesis(path, phones)

    def hypothesis(self, path: np.ndarray, phones: bool = False) -> Hypothesis:
        """What a path says, given the indices of its arcs."""
        arcs = self.arcs[path]
        spoken = arcs[arcs["word"] != 0]
        words = self._spans(
            [self.symbols.words[word] for word in spoken["word"].tolist()],
            self.frames[spoken["source"]],
            self.frames[spoken["target"]],
        )
        acoustic, lm, lexical = (
            float(arcs[name].sum(dtype=np.float64))
            for name in ("acoustic_cost", "lm_cost", "lexical_cost")
        )
        return Hypothesis(
            words, acoustic, lm, lexical, self.complete, self._phones(arcs) if phones else ()
        )

    def _phones(self, arcs: np.ndarray) -> tuple[Span, ...]:
        runs = self.runs[ranges(arcs["first_run"], arcs["num_runs"])]
        is_last = self.symbols.ended_phones[runs["transition"]] != 0
        is_last[-1:] = True
        ends = np.cumsum(runs["frames"])[is_last]
        bases = base_of(self.symbols.transitions.table["phone"][runs["transition"][is_last]])
        names = [self.symbols.phones[base] for base in bases.tolist()]
        return self._spans(names, np.append(0, ends)[:-1], ends)

    def _spans(self, texts: list[str], starts: np.ndarray, ends: np.ndarray) -> tuple[Span, ...]:
        times = (map(self._seconds, frames.tolist()) for frames in (starts, ends))
        return tuple(map(Span, texts, *times))

    def rescore(self, lm: NgramModel | StrPath) -> "Lattice":
        """The same paths, with the costs of another n-gram model in place of the old one's.

        Pronunciation, silence and transition costs stay. A word that the model lacks costs what
        its unknown word does. Pass a loaded model to rescore many lattices.
        """
        lm = as_ngram_model(lm)
        end_word = lm.end_word if self.complete and lm.end_word is not None else -1
        words = lm.indices(self.symbols.words)
        arcs, states = rescore(
            self.arcs, len(self.frames), lm.nodes, words, lm.start, end_word, MAX_ARCS
        )
        return replace(self, arcs=arcs, frames=self.frames[states], lm=lm.name)
