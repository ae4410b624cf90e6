"""What one pass over aligned speech gathers. Statistics of separate shards add up."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.train.alignment import Alignment


@dataclass
class Statistics:
    gaussians: np.ndarray
    """For each Gaussian: the sums of its frames, the sums of their squares, and their count."""
    departures: np.ndarray
    """How often each transition was taken."""
    durations: np.ndarray
    """The frames spent before taking it."""
    log_likelihood: float = 0.0

    @classmethod
    def gather(cls, model: Model, aligned: Iterable[tuple[np.ndarray, Alignment]]) -> Self:
        gmms, size = model.gmms, len(model.transitions)
        sums = np.zeros((gmms.num_gaussians, 2 * gmms.dimension + 1))
        self = cls(sums, np.zeros(size), np.zeros(size))
        for features, alignment in aligned:
            self.log_likelihood += gmms.scorer.accumulate(features, alignment.pdfs(model), sums)
            self.departures += np.bincount(alignment.transitions, minlength=size)
            self.durations += np.bincount(alignment.transitions, alignment.frames, size)
        return self

    @property
    def num_frames(self) -> int:
        return int(self.durations.sum())

    def __iadd__(self, other: Self) -> Self:
        self.gaussians += other.gaussians
        self.departures += other.departures
        self.durations += other.durations
        self.log_likelihood += other.log_likelihood
        return self
