"""Which channels carry the speech, and how much to raise a faint recording."""

from collections.abc import Iterable

import numpy as np

# On the 16-bit scale. Below this peak, a front end's dither starts to drown the speech.
FAINT_PEAK = 256.0
_LEVEL_SAMPLES, _MIN_LEVELS = 2048, 4


def mix_channels(frames: np.ndarray) -> np.ndarray:
    """The mean of the channels that carry speech, or the loudest if they cancel each other."""
    channels = frames.T
    if len(channels) == 1 or not len(frames):
        return channels[0]
    power = np.array([channel.var() for channel in channels])
    live = power >= 1e-4 * power.max()
    if (changing := live & [not _is_steady(channel) for channel in channels]).any():
        live = changing
    mean = channels[live].mean(axis=0)
    if mean.var() >= 0.01 * power[live].mean():
        return mean
    return channels[(power * live).argmax()].copy()


def _is_steady(samples: np.ndarray) -> bool:
    """Whether the level stays within 3 dB, as does the hiss or hum of an unused input."""
    if (count := len(samples) // _LEVEL_SAMPLES) < _MIN_LEVELS:
        return False
    levels = samples[: count * _LEVEL_SAMPLES].reshape(count, -1).var(axis=1)
    return bool(levels.max() <= 2 * np.percentile(levels, 10))


def faint_gain(blocks: Iterable[np.ndarray]) -> float:
    """What raises a recording's peak to FAINT_PEAK, or 1. It reads no further than it has to."""
    peak, whole_numbers = 0.0, True
    for block in filter(len, blocks):
        if (peak := max(peak, float(np.ptp(block)) / 2)) >= FAINT_PEAK:
            return 1.0
        whole_numbers = whole_numbers and not (block % 1).any()
    # The last bits of a silent recording flicker, and are no speech.
    return FAINT_PEAK / peak if peak > (4 if whole_numbers else 1 / 64) else 1.0
