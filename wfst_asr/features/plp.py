"""Perceptual linear prediction: cepstra of an all-pole fit to the loudness of the mel bands."""

import numpy as np

_LOUDNESS_POWER = 0.33333


def equal_loudness(frequencies: np.ndarray) -> np.ndarray:
    """How sensitive hearing is at each frequency."""
    squares = frequencies**2
    return (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)


def plp_cepstra(powers: np.ndarray, num_ceps: int) -> np.ndarray:
    """A row for each frame: the log of the prediction error, and then the model's cepstra."""
    loudness = np.pad(powers.astype(np.float64) ** _LOUDNESS_POWER, ((0, 0), (1, 1)), "edge")
    correlations = np.fft.irfft(loudness).T
    order = num_ceps - 1
    predictor, error = np.zeros((order + 1, len(powers))), correlations[0].copy()
    predictor[0] = 1
    for n in range(1, order + 1):  # Levinson and Durbin's recursion, for all frames at once
        reflection = -(predictor[:n] * correlations[n:0:-1]).sum(axis=0) / error
        predictor[: n + 1] += reflection * predictor[n::-1]
        error *= np.maximum(1 - reflection**2, 1e-5)
    cepstra = np.zeros_like(predictor)
    for n in range(1, order + 1):
        earlier = np.arange(n)[:, None] * cepstra[:n] * predictor[n:0:-1]
        cepstra[n] = -predictor[n] - earlier.sum(axis=0) / n
    cepstra[0] = np.log(error)
    return cepstra.T
