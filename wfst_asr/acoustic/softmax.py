"""A network's last layer. Its posteriors, divided by the priors, are scaled likelihoods.

The softmax's denominator is the same for every pdf of a frame, so it cannot change which path
wins, and is left out. A graph then pays only for the pdfs that it uses.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.gmm import Occupancy


class LinearScorer:
    def __init__(self, weights: np.ndarray, offsets: np.ndarray) -> None:
        self._weights, self._offsets = weights, offsets

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores = np.asarray(features, np.float32) @ self._weights.T
        scores += self._offsets
        return scores

    def select(self, pdfs: np.ndarray) -> "LinearScorer":
        return LinearScorer(self._weights[pdfs], self._offsets[pdfs])

    def pairs(self, features: np.ndarray, occupancy: Occupancy) -> np.ndarray:
        frames, pdfs, _ = occupancy
        products = np.einsum("ij,ij->i", features[frames], self._weights[pdfs])
        return (products + self._offsets[pdfs]).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Softmax:
    kind: ClassVar[str] = "softmax"

    weights: np.ndarray
    """A row for each pdf."""
    biases: np.ndarray
    log_priors: np.ndarray

    @property
    def num_pdfs(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.weights.shape[1]

    @property
    def summary(self) -> str:
        return f"{self.num_pdfs:,} network outputs"

    @cached_property
    def scorer(self) -> LinearScorer:
        return LinearScorer(self.weights, self.biases - self.log_priors)

    def write(self, writer: storage.Writer, name: str) -> None:
        for part in ("weights", "biases", "log_priors"):
            writer.add(f"{name}/{part}", getattr(self, part).astype("<f4"))

    @classmethod
    def read(cls, reader: storage.Reader, name: str) -> Self:
        weights = reader.array(f"{name}/weights", "<f4", 2)
        vectors = [reader.array(f"{name}/{part}", "<f4") for part in ("biases", "log_priors")]
        storage.require(
            all(len(vector) == len(weights) for vector in vectors)
            and all(storage.within(np.abs(part), 0, 10**6) for part in (weights, *vectors)),
            "its output layer is misshapen, or has a weight that is out of range",
        )
        return cls(weights, *vectors)
