"""Densities that share one codebook, and differ only in the probability of each codeword.

A discrete pdf is the probability of the frame's nearest codeword. A tied mixture sums over all the
codewords, each weighted by its Gaussian's density.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.gmm import Gmms, GmmScorer, Occupancy
from wfst_asr.acoustic.sums import moments, sum_groups

# Together these keep every product a normal float: processors are slow with smaller ones.
_LEAST_PROBABILITY, _LEAST_LOG_DENSITY = 1e-12, -40.0
_AT_ONCE = 2048  # frames or pairs, each of which takes a value for every codeword


def codebook_of(means: np.ndarray, variances: np.ndarray) -> Gmms:
    """One pdf, of one Gaussian, for each codeword."""
    size, variances = len(means), np.broadcast_to(variances, means.shape)
    parts = np.ones(size), means, variances
    return Gmms(np.arange(size + 1, dtype=np.int32), *(part.astype(np.float32) for part in parts))


def quantize(codebook: GmmScorer, features: np.ndarray) -> np.ndarray:
    """Each frame's likeliest codeword: the nearest, where all have the same variances."""
    starts = range(0, max(len(features), 1), _AT_ONCE)
    return np.concatenate([codebook(features[at : at + _AT_ONCE]).argmax(axis=1) for at in starts])


class DiscreteScorer:
    def __init__(self, codebook: GmmScorer, logs: np.ndarray) -> None:
        self._codebook, self._logs = codebook, np.ascontiguousarray(logs)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self._logs[quantize(self._codebook, features)]

    def select(self, pdfs: np.ndarray) -> "DiscreteScorer":
        return DiscreteScorer(self._codebook, self._logs[:, pdfs])

    def pairs(self, features: np.ndarray, occupancy: Occupancy) -> np.ndarray:
        codes = quantize(self._codebook, features)[occupancy.frames]
        return self._logs[codes, occupancy.pdfs].astype(np.float64)

    def accumulate(self, features: np.ndarray, occupancy: Occupancy, sums: np.ndarray) -> float:
        """Count each pdf's codewords. Returns the frames' total log-likelihood."""
        codes = quantize(self._codebook, features)[occupancy.frames]
        np.add.at(sums, (codes, occupancy.pdfs), occupancy.weights)
        return float((self._logs[codes, occupancy.pdfs] * occupancy.weights).sum(dtype=np.float64))


class TiedScorer:
    """Every pdf's sum over the codewords is one matrix product."""

    def __init__(self, codebook: GmmScorer, probabilities: np.ndarray) -> None:
        self._codebook, self._probabilities = codebook, np.ascontiguousarray(probabilities)

    def _densities(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codewords' densities over that of each frame's best, and the log of that."""
        logs = self._codebook(features)
        best = logs.max(axis=1, keepdims=True)
        logs -= best
        return np.exp(np.maximum(logs, _LEAST_LOG_DENSITY, out=logs), out=logs), best

    def __call__(self, features: np.ndarray) -> np.ndarray:
        densities, best = self._densities(features)
        scores = densities @ self._probabilities
        np.log(scores, out=scores)
        scores += best
        return scores

    def select(self, pdfs: np.ndarray) -> "TiedScorer":
        return TiedScorer(self._codebook, self._probabilities[:, pdfs])

    def pairs(
        self, features: np.ndarray, occupancy: Occupancy, sums: np.ndarray | None = None
    ) -> np.ndarray:
        scores, size = np.empty(len(occupancy.pdfs)), self._probabilities.shape[1]
        for start in range(0, len(scores), _AT_ONCE):
            frames, pdfs, weights = (part[start : start + _AT_ONCE] for part in occupancy)
            shares, best = self._densities(features[frames])
            shares *= self._probabilities.T[pdfs]
            totals = shares.sum(axis=1)
            scores[start : start + _AT_ONCE] = np.log(totals) + best[:, 0]
            if sums is not None:
                shares *= (weights / totals)[:, None]
                seen, counts = sum_groups(shares, pdfs)
                sums[:, seen] += counts.T
                sums[:, size:] += shares.T @ moments(features[frames])
        return scores

    def accumulate(self, features: np.ndarray, occupancy: Occupancy, sums: np.ndarray) -> float:
        """Share each frame among the codewords. Returns the frames' total log-likelihood."""
        return float(self.pairs(features, occupancy, sums) @ occupancy.weights)


@dataclass(frozen=True, eq=False)
class SharedCodebook:
    codebook: Gmms
    probabilities: np.ndarray
    """A row for each codeword, and a column for each pdf."""

    def __reduce__(self) -> tuple[type, tuple[Gmms, np.ndarray]]:
        return type(self), (self.codebook, self.probabilities)

    @property
    def num_pdfs(self) -> int:
        return self.probabilities.shape[1]

    @property
    def num_gaussians(self) -> int:
        return self.codebook.num_gaussians

    @property
    def dimension(self) -> int:
        return self.codebook.dimension

    def write(self, writer: storage.Writer, name: str) -> None:
        self.codebook.write(writer, f"{name}/codebook")
        writer.add(f"{name}/probabilities", self.probabilities.astype("<f4"))

    @classmethod
    def read(cls, reader: storage.Reader, name: str) -> Self:
        codebook = Gmms.read(reader, f"{name}/codebook")
        probabilities = reader.array(f"{name}/probabilities", "<f4", 2)
        storage.require(
            len(probabilities) == codebook.num_pdfs and storage.within(probabilities, 0, 2),
            "its codewords' probabilities are misshapen or out of range",
        )
        return cls(codebook, probabilities)


class Discrete(SharedCodebook):
    kind: ClassVar[str] = "discrete"

    @property
    def summary(self) -> str:
        return f"{self.num_pdfs:,} discrete pdfs, {self.num_gaussians:,} codewords"

    def empty_sums(self) -> np.ndarray:
        """A row for each codeword: its count in each pdf."""
        return np.zeros(self.probabilities.shape)

    @cached_property
    def scorer(self) -> DiscreteScorer:
        logs = np.log(np.maximum(self.probabilities, _LEAST_PROBABILITY, dtype=np.float32))
        return DiscreteScorer(self.codebook.scorer, logs)


class TiedMixtures(SharedCodebook):
    kind: ClassVar[str] = "tied"

    @property
    def summary(self) -> str:
        return f"{self.num_pdfs:,} tied mixtures, {self.num_gaussians:,} Gaussians"

    def empty_sums(self) -> np.ndarray:
        """A row for each codeword: its count in each pdf, and then its Gaussian's sums."""
        return np.hstack([np.zeros(self.probabilities.shape), self.codebook.empty_sums()])

    @cached_property
    def scorer(self) -> TiedScorer:
        probabilities = np.maximum(self.probabilities, _LEAST_PROBABILITY, dtype=np.float32)
        return TiedScorer(self.codebook.scorer, probabilities)
