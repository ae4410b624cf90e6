"""MLLR: the means of each regression class move by one affine transform."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.transforms import TransformStatistics, apply_transform

_SAMPLED = 2000  # Gaussians are enough to find a class's principal axis


def regression_classes(gmms: Gmms, counts: np.ndarray, least: float) -> list[np.ndarray]:
    """Split the Gaussians along their principal axis, while both halves have ``least`` frames."""
    points = gmms.means / np.sqrt(gmms.variances.mean(axis=0))
    classes, waiting = [], [np.arange(gmms.num_gaussians)]
    while waiting:
        rows = waiting.pop()
        centered = points[rows] - points[rows].mean(axis=0)
        some = centered[:: 1 + len(rows) // _SAMPLED]
        side = centered @ np.linalg.eigh(some.T @ some)[1][:, -1] > 0
        if min(counts[rows[side]].sum(), counts[rows[~side]].sum()) >= least:
            waiting += rows[side], rows[~side]
        else:
            classes.append(rows)
    return classes


class MeanShifts(NamedTuple):
    classes: np.ndarray
    """Each Gaussian's."""
    matrices: np.ndarray
    """For each class, the transform that gives what is added to a mean."""

    @classmethod
    def estimate(cls, gmms: Gmms, sums: np.ndarray, class_frames: float, prior: float) -> Self:
        """``prior`` frames at the old means hold each class back where speech is scarce."""
        size, matrices = gmms.dimension, list[np.ndarray]()
        classes = np.zeros(gmms.num_gaussians, np.uint16)
        for rows in regression_classes(
            gmms, sums[:, -1], max(class_frames, sums[:, -1].sum() / 1e4)
        ):
            means, precisions, counts = gmms.means[rows], 1 / gmms.variances[rows], sums[rows, -1:]
            pulls = (sums[rows, :size] - counts * means) * precisions
            statistics = TransformStatistics.empty(size)
            statistics.add(means, 0, pulls, (counts + prior / len(rows)) * precisions)
            normal = statistics.quadratic + 1e-3 * np.eye(size + 1)
            classes[rows] = len(matrices)
            matrices.append(np.linalg.solve(normal, statistics.linear[..., None])[..., 0])
        return cls(classes, np.array(matrices, np.float32))

    def apply(self, gmms: Gmms) -> Gmms:
        means = gmms.means.copy()
        for number, matrix in enumerate(self.matrices):
            rows = np.flatnonzero(self.classes == number)
            means[rows] += apply_transform(matrix, means[rows])
        return replace(gmms, means=means)
