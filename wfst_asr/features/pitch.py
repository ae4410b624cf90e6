"""Pitch, for tone languages.

Every frame gets a pitch, voiced or not, so that the features are continuous: the smoothest track
through the peaks of the normalised cross-correlation.
"""

import numpy as np

from wfst_asr._kernels.pitch import correlate, track

PITCH_VALUES = 3

_RATE, _WINDOW = 4000, 100  # pitch shows in the lowest harmonics
_LOWEST, _HIGHEST = 50, 400
_PITCHES = np.geomspace(_LOWEST, _HIGHEST, 140)
_JUMP_COST = 0.06  # for each step along _PITCHES between one frame and the next
_OCTAVE_COST = 10 / _PITCHES  # two periods correlate as well as one; prefer the one
_MEAN_FRAMES = 151


def track_pitch(samples: np.ndarray, rate: int, centers: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pitch in hertz at each center (in samples), and the correlation at that pitch."""
    import soxr

    lags = _RATE // _LOWEST + 2
    signal = np.pad(soxr.resample(samples, rate, _RATE), _WINDOW + lags)
    starts = (centers * _RATE / rate + (_WINDOW + lags) / 2).astype(np.int32)
    # The ballast makes quiet frames uncorrelated, so that the track passes straight through them.
    ballast = 1e-3 * _WINDOW * signal.var() + 1e-3
    correlations = correlate(signal, starts, _WINDOW, lags, ballast)
    periods = _RATE / _PITCHES
    distances = periods - np.arange(lags)[:, None]
    between = np.sinc(distances) * np.cos(np.pi / 8 * np.clip(distances, -4, 4)) ** 2
    correlations = correlations @ between.astype(np.float32)
    path = track((-correlations * (1 - _OCTAVE_COST)).astype(np.float32), _JUMP_COST)
    return _PITCHES[path], correlations[np.arange(len(path)), path].clip(-1, 1)


def pitch_features(samples: np.ndarray, rate: int, centers: np.ndarray) -> np.ndarray:
    """Voicing, log pitch above its mean over 1.5 s of voiced speech, and the slope of log pitch."""
    if not len(centers):
        return np.zeros((0, PITCH_VALUES), np.float32)
    pitch, correlation = track_pitch(samples, rate, centers)
    height, weights = np.log(pitch), np.maximum(correlation, 0.1) ** 4

    def nearby(values: np.ndarray) -> np.ndarray:
        return np.convolve(np.pad(values, _MEAN_FRAMES // 2), np.ones(_MEAN_FRAMES), "valid")

    # The track moves in steps, and a Gaussian would shrink onto its many slopes of exactly zero.
    noise = np.random.default_rng(0).normal(0, 0.005, len(height))
    slope = np.convolve(np.pad(height, 2, "edge"), np.arange(2, -3, -1) / 10, "valid") + noise
    relative = height - nearby(weights * height) / nearby(weights)
    return np.column_stack([(1.0001 - correlation) ** 0.15, relative, slope]).astype(np.float32)
