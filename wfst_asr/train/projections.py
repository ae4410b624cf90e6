"""Transforms that all speakers share: LDA over spliced frames, and MLLT."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wfst_asr.acoustic.gmm import Gmms, Occupancy
from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.phones import base_of
from wfst_asr.acoustic.sums import Summable
from wfst_asr.acoustic.transforms import TransformStatistics
from wfst_asr.arrays import offsets_of
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.train.shard import ShardView
from wfst_asr.train.trainer import Trainer

SPLICE, LDA_DIMENSION = 3, 40
_RIDGE = 1e-4  # keeps a small corpus's covariances invertible


@dataclass
class ClassStatistics(Summable):
    counts: np.ndarray
    sums: np.ndarray
    scatter: np.ndarray

    @classmethod
    def empty(cls, classes: int, size: int) -> Self:
        return cls(np.zeros(classes), np.zeros((classes, size)), np.zeros((size, size)))

    def add(self, features: np.ndarray, classes: np.ndarray, lengths: np.ndarray) -> None:
        """Add consecutive runs of frames, each of one class."""
        np.add.at(self.counts, classes, lengths)
        np.add.at(self.sums, classes, np.add.reduceat(features, offsets_of(lengths)[:-1]))
        self.scatter += features.T @ features

    def discriminants(self, dimension: int) -> np.ndarray:
        """The directions that best part the classes, scaled to unit variance within them."""
        total = self.counts.sum()
        mean = self.sums.sum(axis=0) / total
        between = (self.sums.T / np.maximum(self.counts, 1)) @ self.sums / total
        within = self.scatter / total - between + _RIDGE * np.eye(len(mean))
        whitening = np.linalg.inv(np.linalg.cholesky(within))
        spread = whitening @ (between - np.outer(mean, mean)) @ whitening.T
        directions = np.linalg.eigh(spread)[1].T[::-1][:dimension] @ whitening
        return np.column_stack([directions, -directions @ mean])


def _gather_classes(view: ShardView, spliced: FeaturePipeline) -> ClassStatistics:
    model = view.model
    statistics = ClassStatistics.empty(model.gmms.num_pdfs, spliced.dimension)
    for utterance, alignment in view.alignments():
        rows = model.transitions.table[alignment.transitions]
        speech = base_of(rows["phone"]) != model.phones.silence
        features = view.compute_features(utterance, spliced)[np.repeat(speech, alignment.frames)]
        if len(features):
            statistics.add(features, rows["pdf"][speech], alignment.frames[speech])
    return statistics


def estimate_lda(trainer: Trainer) -> FeaturePipeline:
    """The front end that best tells the present pdfs apart."""
    spliced = trainer.model.pipeline.spliced(SPLICE)
    statistics = trainer.total(_gather_classes, spliced, realign=True)
    return spliced.followed_by(statistics.discriminants(LDA_DIMENSION))


def gather_scatter(
    gmms: Gmms, aligned: Iterable[tuple[np.ndarray, Occupancy]]
) -> TransformStatistics:
    """For each dimension, the frames' scatter about their Gaussians' means, over its variance."""
    size = gmms.dimension
    moments, sums = TransformStatistics.empty(size), gmms.empty_sums()
    for features, occupancy in aligned:
        expectations = gmms.scorer.expectations(features, occupancy, sums)
        moments.add(features, float(occupancy.weights.sum()), *expectations)
    scatter, seen = moments.quadratic[:, :size, :size].copy(), sums[:, -1] > 0
    means, pulls = gmms.means[seen].astype(np.float64), sums[seen, :size]
    pulls -= sums[seen, -1:] * means / 2
    for row, variances in zip(scatter, gmms.variances[seen].T, strict=True):
        cross = (means.T / variances) @ pulls
        row -= cross + cross.T
    return TransformStatistics(moments.count, np.zeros((size, size)), scatter)


def _gather_scatter(view: ShardView) -> TransformStatistics:
    aligned = ((features, each.occupancy(view.model)) for features, each in view.aligned())
    return gather_scatter(view.model.gmms, aligned)


def update_mllt(trainer: Trainer) -> Model:
    """Turn the features, and the means with them, so that diagonal covariances fit them best."""
    model, statistics = trainer.model, trainer.total(_gather_scatter)
    statistics.quadratic += _RIDGE * statistics.count * np.eye(model.gmms.dimension)
    rotation = statistics.best_transform(sweeps=100)
    return replace(
        model,
        pipeline=model.pipeline.followed_by(np.pad(rotation, ((0, 0), (0, 1)))),
        emissions=replace(model.gmms, means=(model.gmms.means @ rotation.T).astype(np.float32)),
    )
