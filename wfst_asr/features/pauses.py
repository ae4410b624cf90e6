"""Where sound comes and goes, from its level alone. Long recordings are cut by this."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wfst_asr.features.mfcc import Cepstra, MfccOptions, compute_mfcc

_STEP = 0.02  # seconds between levels
_CLICK_SECONDS = 0.1  # what lasts less than half of this is not speech
_RISE = 4.0  # decibels over the background. Steady noise stays within about two.
_SHORTEST, _LONGEST = 10.0, 30.0  # seconds in a piece of unbroken speech
_DIP_SECONDS = 0.4
_VOWEL_SECONDS = 0.45  # speech holds one level for no longer


def _levels(samples: np.ndarray, rate: int) -> np.ndarray:
    options = MfccOptions(rate, 1.5 * _STEP, _STEP, num_mel_bins=12, num_ceps=1, dither=1.0)
    levels = compute_mfcc(samples, options).levels
    assert levels is not None
    return levels


def _runs(marks: np.ndarray) -> list[list[int]]:
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2).tolist()


def changing(levels: np.ndarray, step: float = _STEP) -> np.ndarray:
    """Which frames stand out from the background, and are neither a click nor a hum or beep."""
    side = round(_CLICK_SECONDS / step / 2)
    if not len(levels):
        return np.zeros(0, bool)
    windows = sliding_window_view(np.pad(levels, side, "minimum"), 2 * side + 1)
    smooth = np.sort(windows)[:, side]
    is_loud = smooth > np.partition(smooth, len(smooth) // 20)[len(smooth) // 20] + _RISE
    for first, last in _runs(is_loud):
        if (last - first) * step > _VOWEL_SECONDS:
            is_loud[first:last] = np.ptp(smooth[first + side : last - side]) > _RISE / 2
    return is_loud


def is_steady(cepstra: Cepstra, step: float) -> bool:
    """True for silence, hum, steady noise and clicks. A very short clip may be one steady vowel."""
    levels = cepstra.levels
    if levels is None or not len(levels):
        return False
    if len(levels) * step < _VOWEL_SECONDS:
        return not cepstra.audible.any()
    return not changing(levels, step).any()


class Piece(NamedTuple):
    start: int
    """In samples, from the start of the recording."""
    samples: np.ndarray


def _quietest(levels: np.ndarray) -> int:
    window, first = np.hanning(round(_DIP_SECONDS / _STEP)), round(_SHORTEST / _STEP)
    dips = np.convolve(levels[first : round(_LONGEST / _STEP)], window, "valid")
    return first + len(window) // 2 + int(dips.argmin())


def _stretches(is_sound: np.ndarray, pause: float) -> list[list[int]]:
    """The starts and ends of what lies between pauses, with half a pause on each side."""
    side = round(pause / _STEP / 2)
    near = np.convolve(is_sound, np.ones(2 * side + 1))[side:-side] > 0
    return _runs(near)


def cut_at_pauses(
    blocks: Iterable[np.ndarray], rate: int, shift: int, pause: float
) -> Iterator[Piece]:
    """Pieces that start at multiples of ``shift``. The last is empty, and marks the end.

    Every pause of ``pause`` seconds is a cut, and is left out. Elsewhere a cut comes at the
    quietest moment of each 10 to 30 seconds. Memory does not grow with the recording.
    """
    held, start, longest = np.zeros(0, np.float32), 0, round((_LONGEST + 1) * rate)

    def sample(frame: int) -> int:
        return round(frame * int(rate * _STEP + 1e-6) / shift) * shift

    def take(is_last: bool) -> Iterator[Piece]:
        nonlocal held, start
        levels = _levels(held[:longest], rate)
        cut = len(levels) if is_last else _quietest(levels)
        size = len(held) if is_last else sample(cut)
        for first, last in _stretches(changing(levels), pause) if len(levels) else ():
            if first < cut:
                end = size if last >= cut else sample(last)
                yield Piece(start + sample(first), held[sample(first) : end].copy())
        held, start = held[size:], start + size

    for block in blocks:
        held = np.append(held, block)
        while len(held) > longest:
            yield from take(is_last=False)
    yield from take(is_last=True)
    yield Piece(start, held)
