"""How a speaker differs from the model, from the lattices of a first pass that did not know."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from wfst_asr.acoustic.gmm import Gmms, Occupancy
from wfst_asr.acoustic.mllr import MeanShifts
from wfst_asr.acoustic.transforms import SpeakerEstimator, TransformStatistics, apply_transform
from wfst_asr.lattice.acoustics import LatticeFrames
from wfst_asr.lattice.lattice import Lattice

ADAPTATION_FRAMES = 30_000
"""A few minutes of a speaker settle a transform."""
ROUNDS = 3
_LEAST_POSTERIOR = 0.02
_MLLR_FRAMES = 4000  # with less speech, the means would learn the first pass's errors
_CLASS_FRAMES, _PRIOR_FRAMES = 1000.0, 1000.0
_MLLR_ROUNDS = 1

Heard = tuple[np.ndarray, Lattice] | None
"""An utterance's features and its first lattice, unless that pass failed."""


@dataclass(frozen=True, eq=False)
class Speaker:
    transform: np.ndarray
    """fMLLR, for the features."""
    shifts: MeanShifts | None = None
    """MLLR, for the means after that."""


def adapted(speaker: Speaker | None, features: np.ndarray) -> np.ndarray:
    return apply_transform(speaker.transform, features) if speaker else features


def _occupancies(
    paths: list[tuple[np.ndarray, LatticeFrames]], transform: np.ndarray | None, gmms: Gmms
) -> Iterator[tuple[np.ndarray, np.ndarray, Occupancy]]:
    for features, frames in paths:
        moved, costs = apply_transform(transform, features), frames.lattice.costs()
        if transform is not None:
            costs = frames.costs_with(frames.acoustic_costs(gmms.scorer, moved))
        yield features, moved, frames.pairs.weighted(frames.posteriors(costs), _LEAST_POSTERIOR)


def learn_speaker(
    estimator: SpeakerEstimator,
    heard: Iterable[Heard],
    earlier: TransformStatistics | None = None,
    mllr: bool = False,
) -> Speaker | None:
    """Each round rescores the lattices with what is known so far, and so trusts better words.

    ``earlier`` holds what a stream knows of its speaker already, and gains what is heard here.
    """
    gmms, known = estimator.gmms, earlier or TransformStatistics.empty(estimator.gmms.dimension)
    transform = estimator.estimate(deepcopy(known))
    paths = [(each[0], LatticeFrames(each[1])) for each in heard if each and len(each[0])]
    for _ in range(ROUNDS):
        statistics = deepcopy(known)
        for parts in _occupancies(paths, transform, gmms):
            estimator.add(statistics, *parts)
        if (better := estimator.estimate(deepcopy(statistics))) is None:
            break
        transform = better
    vars(known).update(vars(statistics))
    if transform is None:
        return None
    shifts = None
    for _ in range(_MLLR_ROUNDS * (mllr and statistics.count >= _MLLR_FRAMES)):
        sums, present = gmms.empty_sums(), shifts.apply(gmms) if shifts else gmms
        for _, moved, occupancy in _occupancies(paths, transform, present):
            present.scorer.accumulate(moved, occupancy, sums)
        shifts = MeanShifts.estimate(gmms, sums, _CLASS_FRAMES, _PRIOR_FRAMES)
    return Speaker(transform, shifts)
