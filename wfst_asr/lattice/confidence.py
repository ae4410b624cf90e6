"""The chance that each word is right.

Posteriors alone are too sure: a lattice lacks the paths that were pruned and the words that the
lexicon never had. So they are weighed with other signs of doubt, by a logistic regression.
"""

from collections.abc import Sequence

import numpy as np

from wfst_asr.acoustic.calibration import Calibration
from wfst_asr.lattice.consensus import Votes
from wfst_asr.lattice.hypothesis import Span

_FLOOR = 1e-3  # of the posteriors that count
_SHORTEST = 0.03
_CONTEXT = np.array([1, 1, 0, 1, 1])
# Pulls a fit toward the defaults, so that a few dozen words cannot give wild weights.
_STIFFNESS = 2.0


def evidence(
    votes: Votes, slots: np.ndarray, words: np.ndarray, spans: Sequence[Span]
) -> np.ndarray:
    """A row for each of the words in these slots, with a column for each field of Calibration."""
    table, size = votes.table, len(votes.slots)
    places, posteriors = table["slot"], table["posterior"]
    chosen = np.zeros(size, np.int32)
    chosen[slots] = words
    own = np.bincount(places, posteriors * (table["word"] == chosen[places]), size)[slots]
    own = own.clip(_FLOOR, 1 - _FLOOR)
    rows = np.ones((len(slots), len(Calibration._fields)))
    if len(slots):
        rivals = np.log(np.bincount(places, posteriors > _FLOOR, size)[slots].clip(1))
        rows[:, 1] = np.log(own / (1 - own))
        rows[:, 2] = np.bincount(places, -posteriors * np.log(posteriors), size)[slots]
        rows[:, 3] = rivals
        rows[:, 4] = np.convolve(rivals, _CONTEXT / _CONTEXT.sum())[2:-2]
        rows[:, 5] = np.log([max(span.end - span.start, _SHORTEST) for span in spans])
    return rows


def best_path_evidence(votes: Votes, spans: Sequence[Span]) -> np.ndarray:
    return evidence(votes, np.arange(1, len(votes.slots), 2), votes.slots[1::2], spans)


def confidences(rows: np.ndarray, weights: Sequence[float] | np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(rows @ np.asarray(weights) / 2)


def rated(spans: Sequence[Span], rows: np.ndarray, calibration: Calibration) -> tuple[Span, ...]:
    values = confidences(rows, calibration).tolist()
    return tuple(Span(*span[:3], value) for span, value in zip(spans, values, strict=True))


def fit_calibration(rows: np.ndarray, right: np.ndarray) -> Calibration:
    """By Newton's method, from zero, where its steps cannot overshoot."""
    prior = np.array(Calibration())
    weights = np.zeros(len(prior))
    for _ in range(50):
        guess = confidences(rows, weights)
        slope = rows.T @ (guess - right) + _STIFFNESS * (weights - prior)
        curve = (rows.T * guess * (1 - guess)) @ rows + _STIFFNESS * np.eye(len(prior))
        step = np.linalg.solve(curve, slope)
        weights -= step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return Calibration(*weights.round(4).tolist())


def normalised_cross_entropy(values: np.ndarray, right: np.ndarray) -> float:
    """1 for confidences that are perfect, and 0 for those no better than the mean accuracy."""

    def entropy(guess: np.ndarray) -> float:
        return -np.log(np.where(right, guess, 1 - guess).clip(1e-7, 1 - 1e-7)).sum()

    return float(1 - entropy(values) / entropy(np.array(right.mean())))
