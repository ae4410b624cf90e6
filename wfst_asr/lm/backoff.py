"""Back-off weights: what a history's listed n-grams leave over, spread as a shorter one would."""

from typing import NamedTuple

import numpy as np

from wfst_asr._kernels.ngram import advance_all
from wfst_asr.lm.ngram import NgramModel

_NOISE = 1e-7  # in a sum of probabilities that are stored in 32 bits


class Masses(NamedTuple):
    """Probabilities for the n-grams of one order, and for their histories."""

    histories: np.ndarray
    """Each n-gram's history, as a place in the order below."""
    listed: np.ndarray
    """Each n-gram's probability."""
    shorter: np.ndarray
    """Each n-gram's probability without the first word of its history."""
    left: np.ndarray
    """For each history, one less the sum of ``listed``."""
    shorter_left: np.ndarray
    """For each history, one less the sum of ``shorter``."""


def masses(model: NgramModel, order: int, parents: np.ndarray) -> Masses:
    level, below = model.level(order), model.level(order - 1)
    words = model.nodes["word"][level].copy()
    shorter_costs, _ = advance_all(model.nodes, model.nodes["suffix"][parents[level]], words)
    listed, shorter = np.exp(-model.nodes["cost"][level], dtype=float), np.exp(-shorter_costs)
    histories = parents[level] - below.start
    predicted = words != model.begin_word  # files give <s> any probability; it is never predicted
    left, shorter_left = (
        (1 - np.bincount(histories, p * predicted, below.stop - below.start)).clip(_NOISE)
        for p in (listed, shorter)
    )
    return Masses(histories, listed, shorter, left, shorter_left)


def renormalise(model: NgramModel) -> None:
    """Set the back-off costs, in place, so that every history sums to one."""
    parents, backoff_costs = model.parents(), model.nodes["backoff_cost"]
    backoff_costs[:] = 0
    for order in range(2, model.order + 1):
        *_, left, shorter_left = masses(model, order, parents)
        # A history that lists every word has nothing to back off to.
        costs = np.where(shorter_left > 2 * _NOISE, np.log(shorter_left / left), 0)
        backoff_costs[model.level(order - 1)] = costs
