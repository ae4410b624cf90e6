"""A speaker's transform, from the lattices of a first pass with the unadapted model."""

from collections.abc import Sequence

import numpy as np

from wfst_asr.acoustic.transforms import SpeakerEstimator, TransformStatistics, apply_transform
from wfst_asr.lattice.acoustics import LatticeFrames
from wfst_asr.lattice.lattice import Lattice

ROUNDS = 3
_LEAST_POSTERIOR = 0.02


def speaker_transform(
    estimator: SpeakerEstimator, heard: Sequence[tuple[np.ndarray, Lattice]]
) -> np.ndarray | None:
    """Each round rescores the lattices with the transform so far, and so trusts better words."""
    transform, scorer = None, estimator.gmms.scorer
    paths = [(features, LatticeFrames(lattice)) for features, lattice in heard if len(features)]
    for _ in range(ROUNDS):
        statistics = TransformStatistics.empty(estimator.gmms.dimension)
        for features, frames in paths:
            adapted, costs = apply_transform(transform, features), frames.lattice.costs()
            if transform is not None:
                costs = frames.costs_with(frames.acoustic_costs(scorer, adapted))
            occupancy = frames.pairs.weighted(frames.posteriors(costs), _LEAST_POSTERIOR)
            estimator.add(statistics, features, adapted, occupancy)
        better = estimator.estimate(statistics)
        if better is None:
            break
        transform = better
    return transform
