"""What one pass over aligned speech gathers. Statistics of separate shards add up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.train.alignment import Alignment


class Summable:
    """A dataclass whose fields add up."""

    def __iadd__(self, other: Self) -> Self:
        for name, value in vars(other).items():
            total = getattr(self, name)
            total += value
            setattr(self, name, total)
        return self


@dataclass
class Statistics(Summable):
    gaussians: np.ndarray
    """For each Gaussian: the sums of its frames, the sums of their squares, and their count."""
    departures: np.ndarray
    """How often each transition was taken."""
    durations: np.ndarray
    """The frames spent before taking it."""
    log_likelihood: float = 0.0
    utterances: int = 0

    @classmethod
    def empty(cls, model: Model) -> Self:
        return cls(model.gmms.empty_sums(), *np.zeros((2, len(model.transitions))))

    @classmethod
    def gather(cls, model: Model, aligned: Iterable[tuple[np.ndarray, Alignment]]) -> Self:
        self, scorer, size = cls.empty(model), model.gmms.scorer, len(model.transitions)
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
