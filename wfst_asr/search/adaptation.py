"""A speaker's transform, from the lattices of a first pass with the unadapted model."""

from collections.abc import Iterable
from copy import deepcopy

import numpy as np

from wfst_asr.acoustic.transforms import SpeakerEstimator, TransformStatistics, apply_transform
from wfst_asr.lattice.acoustics import LatticeFrames
from wfst_asr.lattice.lattice import Lattice

ADAPTATION_FRAMES = 30_000
"""A few minutes of a speaker settle a transform."""
ROUNDS = 3
_LEAST_POSTERIOR = 0.02

Heard = tuple[np.ndarray, Lattice] | None
"""An utterance's features and its first lattice, unless that pass failed."""


def speaker_transform(
    estimator: SpeakerEstimator,
    heard: Iterable[Heard],
    earlier: TransformStatistics | None = None,
) -> np.ndarray | None:
    """Each round rescores the lattices with the transform so far, and so trusts better words.

    ``earlier`` holds what a stream knows of its speaker already, and gains what is heard here.
    """
    scorer, known = (
        estimator.gmms.scorer,
        earlier or TransformStatistics.empty(estimator.gmms.dimension),
    )
    transform = estimator.estimate(deepcopy(known))
    paths = [
        (features, LatticeFrames(lattice))
        for features, lattice in filter(None, heard)
        if len(features)
    ]
    for _ in range(ROUNDS):
        statistics = deepcopy(known)
        for features, frames in paths:
            adapted, costs = apply_transform(transform, features), frames.lattice.costs()
            if transform is not None:
                costs = frames.costs_with(frames.acoustic_costs(scorer, adapted))
            occupancy = frames.pairs.weighted(frames.posteriors(costs), _LEAST_POSTERIOR)
            estimator.add(statistics, features, adapted, occupancy)
        if (better := estimator.estimate(deepcopy(statistics))) is None:
            break
        transform = better
    vars(known).update(vars(statistics))
    return transform
