"""What one pass over aligned speech gathers. Statistics of separate shards add up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.streams import Streams
from wfst_asr.acoustic.sums import Summable
from wfst_asr.train.alignment import Alignment


def trainable(model: Model) -> Gmms | Streams:
    """The emissions, if passes can re-estimate them."""
    return model.emissions if isinstance(model.emissions, Streams) else model.gmms


@dataclass
class Statistics(Summable):
    gaussians: Any
    """The emissions' own sums, laid out by their ``empty_sums``."""
    departures: np.ndarray
    """How often each transition was taken."""
    durations: np.ndarray
    """The frames spent before taking it."""
    log_likelihood: float = 0.0
    utterances: int = 0

    @classmethod
    def empty(cls, model: Model) -> Self:
        return cls(trainable(model).empty_sums(), *np.zeros((2, len(model.transitions))))

    @classmethod
    def gather(cls, model: Model, aligned: Iterable[tuple[np.ndarray, Alignment]]) -> Self:
        self, scorer, size = cls.empty(model), trainable(model).scorer, len(model.transitions)
        for features, alignment in aligned:
            occupancy = alignment.occupancy(model)
            self.log_likelihood += scorer.accumulate(features, occupancy, self.gaussians)
            self.departures += np.bincount(alignment.transitions, minlength=size)
            self.durations += np.bincount(alignment.transitions, alignment.frames, size)
            self.utterances += 1
        return self

    @property
    def num_frames(self) -> float:
        return float(self.durations.sum())
