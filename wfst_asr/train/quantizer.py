"""Vector quantisation: a codebook by k-means."""

import numpy as np

from wfst_asr.acoustic.codebooks import codebook_of, quantize
from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.sums import sum_groups

_ROUNDS = 12


def _spread_out(points: np.ndarray, size: int) -> np.ndarray:
    """k-means++: draw each centre by its squared distance from those before, the best of three."""
    rng, norms = np.random.default_rng(0), (points**2).sum(axis=1)
    chosen, distances = [0], ((points - points[0]) ** 2).sum(axis=1, dtype=np.float64)
    while len(chosen) < size and (cumulative := distances.cumsum())[-1] > 1e-3 * len(points):
        drawn = np.searchsorted(cumulative, rng.random(3) * cumulative[-1])
        trials = (norms[drawn, None] - 2 * points[drawn] @ points.T + norms).clip(0, distances)
        best = trials.sum(axis=1).argmin()
        chosen.append(drawn[best])
        distances = trials[best]
    return points[chosen]


def train_codebook(frames: np.ndarray, size: int, rounds: int = _ROUNDS) -> Gmms:
    """At most ``size`` codewords. Distances count each value in units of its spread."""
    mean, variance = frames.mean(axis=0), np.maximum(frames.var(axis=0), 1e-6)
    points = (frames - mean) / np.sqrt(variance)
    centers = _spread_out(points, size)
    for _ in range(rounds):
        codes = quantize(codebook_of(centers, np.ones(1)).scorer, points)
        used, sums = sum_groups(points, codes)
        centers = sums / np.bincount(codes)[used, None]
    return codebook_of(mean + centers * np.sqrt(variance), variance)
