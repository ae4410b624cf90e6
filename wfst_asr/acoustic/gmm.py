"""Mixtures of diagonal Gaussians, one for each pdf."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from wfst_asr import storage
from wfst_asr._kernels import gmm as kernel
from wfst_asr.arrays import offsets_of, ranges
from wfst_asr.errors import OptionError

INSTRUCTION_SETS = ("portable", "avx2", "avx512")


def supported_instruction_sets() -> list[str]:
    return [name for level, name in enumerate(INSTRUCTION_SETS) if kernel.is_supported(level)]


def _vector_level() -> int:
    """The widest vectors that the processor has, unless WFST_ASR_SIMD names others."""
    supported = supported_instruction_sets()
    name = os.environ.get("WFST_ASR_SIMD") or supported[-1]
    if name not in supported:
        raise OptionError(f"WFST_ASR_SIMD is {name}; this processor has {', '.join(supported)}")
    return INSTRUCTION_SETS.index(name)


class Occupancy(NamedTuple):
    """How much of each frame belongs to each pdf, as a list of pairs in order of frame."""

    frames: np.ndarray
    pdfs: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_path(cls, pdfs: np.ndarray) -> Self:
        """Each frame wholly in one pdf."""
        return cls(np.arange(len(pdfs), dtype=np.int32), pdfs, np.ones(len(pdfs), np.float32))

    @classmethod
    def of_pairs(cls, frames: np.ndarray, pdfs: np.ndarray) -> tuple[Self, np.ndarray]:
        """The distinct pairs, and each given pair's place among them."""
        keys, places = np.unique(frames.astype(np.int64) << 32 | pdfs, return_inverse=True)
        frames, pdfs = (keys >> 32).astype(np.int32), keys.astype(np.int32)
        return cls(frames, pdfs, np.ones(len(keys), np.float32)), places

    def weighted(self, weights: np.ndarray, least: float = 1e-3) -> "Occupancy":
        """With these weights, less the pairs that then hardly count."""
        kept = weights >= least
        return Occupancy(self.frames[kept], self.pdfs[kept], weights[kept].astype(np.float32))


class GmmScorer:
    """Turns feature vectors into log-likelihoods, with one column for each pdf."""

    def __init__(self, rows: np.ndarray, offsets: np.ndarray) -> None:
        self._rows, self._offsets, self._level = rows, offsets, _vector_level()

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores = np.empty((len(features), len(self._offsets) - 1), np.float32)
        features = np.ascontiguousarray(features, np.float32)
        kernel.score(self._rows, self._offsets, features, scores, self._level)
        return scores

    def select(self, pdfs: np.ndarray) -> "GmmScorer":
        if np.array_equal(pdfs, np.arange(len(self._offsets) - 1)):
            return self
        sizes = np.diff(self._offsets)[pdfs]
        chosen = np.pad(ranges(self._offsets[pdfs], sizes), (0, kernel.ROW_PADDING))
        return GmmScorer(self._rows[chosen], offsets_of(sizes))

    def _visit(
        self,
        features: np.ndarray,
        occupancy: Occupancy,
        sums: np.ndarray | None = None,
        expected: np.ndarray | None = None,
    ) -> np.ndarray:
        features = np.ascontiguousarray(features, np.float32)
        return kernel.visit(
            self._rows, self._offsets, features, *occupancy, sums, expected, self._level
        )

    def pairs(self, features: np.ndarray, occupancy: Occupancy) -> np.ndarray:
        return self._visit(features, occupancy)

    def accumulate(self, features: np.ndarray, occupancy: Occupancy, sums: np.ndarray) -> float:
        """Add frames to each Gaussian's (sum, sum of squares, count) row.

        Returns their total log-likelihood.
        """
        return float((self._visit(features, occupancy, sums) * occupancy.weights).sum())

    def expectations(
        self, features: np.ndarray, occupancy: Occupancy, sums: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each frame, mean / variance and 1 / variance, summed by posterior."""
        size = features.shape[1]
        expected = np.zeros((len(features), 2 * size + 1))
        self._visit(features, occupancy, sums, expected)
        return np.log(2) * expected[:, :size], -2 * np.log(2) * expected[:, size:-1]


@dataclass(frozen=True, eq=False)
class Gmms:
    """The Gaussians of pdf ``p`` are rows ``offsets[p]:offsets[p + 1]`` of the other arrays."""

    kind: ClassVar[str] = "gmms"

    offsets: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, ...]]:
        """A worker makes its own scorer, for its own processor."""
        return Gmms, (self.offsets, self.weights, self.means, self.variances)

    @property
    def num_pdfs(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_gaussians(self) -> int:
        return len(self.weights)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @property
    def summary(self) -> str:
        return f"{self.num_pdfs:,} pdfs, {self.num_gaussians:,} Gaussians"

    def empty_sums(self) -> np.ndarray:
        """A row for each Gaussian's sums, sums of squares, and count."""
        return np.zeros((self.num_gaussians, 2 * self.dimension + 1))

    @cached_property
    def scorer(self) -> GmmScorer:
        count, size = self.means.shape
        linear = self.means / self.variances
        spread = (np.log(self.variances) + self.means * linear).sum(axis=1, dtype=np.float64)
        rows = np.zeros((count + kernel.ROW_PADDING, (2 * size + 16) // 16 * 16), np.float32)
        rows[:count, :size] = linear
        rows[:count, size : 2 * size] = -0.5 / self.variances
        rows[:count, 2 * size] = np.log(self.weights) - (spread + size * np.log(2 * np.pi)) / 2
        rows *= np.float32(np.log2(np.e))
        return GmmScorer(rows, self.offsets)

    def write(self, writer: storage.Writer, name: str) -> None:
        writer.add(f"{name}/offsets", self.offsets.astype("<i4"))
        for part in ("weights", "means", "variances"):
            writer.add(f"{name}/{part}", getattr(self, part).astype("<f4"))

    @classmethod
    def read(cls, reader: storage.Reader, name: str) -> Self:
        self = cls(
            reader.array(f"{name}/offsets", "<i4"),
            reader.array(f"{name}/weights", "<f4"),
            reader.array(f"{name}/means", "<f4", 2),
            reader.array(f"{name}/variances", "<f4", 2),
        )
        self.check()
        return self

    def check(self) -> None:
        storage.require(
            self.offsets[0] == 0
            and self.offsets[-1] == self.num_gaussians == len(self.means)
            and storage.within(self.offsets, 0, self.num_gaussians + 1)
            and (np.diff(self.offsets) > 0).all()
            and self.means.shape == self.variances.shape,
            "its Gaussians' arrays disagree in size",
        )
        storage.require(
            self.weights.min() > 0
            and self.variances.min() > 0
            and all(np.isfinite(part).all() for part in (self.weights, self.means, self.variances)),
            "a Gaussian has a weight, mean or variance that is out of range",
        )
