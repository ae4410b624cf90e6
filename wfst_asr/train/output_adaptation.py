"""Adapts a hybrid model by its last layer alone, which needs no PyTorch.

The counterpart of MLLR is one affine transform of the layer's inputs. That of MAP moves the layer's
own weights, which are pulled back towards their old values.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from wfst_asr.acoustic.softmax import Softmax
from wfst_asr.train.shard import ShardView

MAX_FRAMES = 200_000
_BATCH, _EPOCHS, _MAX_STEPS = 256, 6, 1500
_RATE, _DECAY = 1e-3, 2e-3


def sample_frames(view: ShardView, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Every ``step``-th frame's vector and pdf."""
    features, pdfs = [np.zeros((0, view.model.pipeline.dimension), "f4")], [np.zeros(0, "i4")]
    for vectors, alignment in view.aligned():
        features.append(vectors[::step])
        pdfs.append(alignment.occupancy(view.model).pdfs[::step])
    return np.concatenate(features), np.concatenate(pdfs)


def adapt_softmax(
    old: Softmax, features: np.ndarray, pdfs: np.ndarray, methods: Collection[str]
) -> Softmax:
    """By Adam. The new speech has priors of its own, so that only the likelihoods are learned."""
    inputs = np.column_stack([features, np.ones(len(features), np.float32)])
    counts = np.bincount(pdfs, minlength=old.num_pdfs) + 100 * np.exp(old.log_priors)
    offsets = (np.log(counts / counts.sum()) - old.log_priors).astype(np.float32)
    size = inputs.shape[1]
    starts = {"map": np.column_stack([old.weights, old.biases]), "mllr": np.eye(size, dtype="f4")}
    values = {name: start.copy() for name, start in starts.items()}
    moments = {name: np.zeros((2, *start.shape), np.float32) for name, start in starts.items()}
    rng, steps = np.random.default_rng(0), min(1 + _EPOCHS * len(pdfs) // _BATCH, _MAX_STEPS)
    for step in range(1, steps + 1):
        rows = rng.integers(len(pdfs), size=_BATCH)
        turned = inputs[rows] @ values["mllr"].T
        scores = turned @ values["map"].T + offsets
        errors = np.exp(scores - scores.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(_BATCH), pdfs[rows]] -= 1
        slopes = {"map": errors.T @ turned, "mllr": (errors @ values["map"]).T @ inputs[rows]}
        for name in set(methods):
            mean, square = moments[name]
            mean += 0.1 * (slopes[name] - mean)
            square += max(0.01, 1 / step) * (slopes[name] ** 2 - square)
            values[name] -= _RATE * (1 - step / (steps + 1)) * mean / (np.sqrt(square) + 0.1)
            values[name] -= _DECAY * (values[name] - starts[name])
    merged = values["map"] @ values["mllr"]
    return replace(old, weights=merged[:, :-1].copy(), biases=merged[:, -1].copy())
