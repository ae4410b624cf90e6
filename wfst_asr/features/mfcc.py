"""Mel-frequency cepstra, directly or by perceptual linear prediction, as Kaldi defines them."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from wfst_asr._kernels.frames import apply_filters, cut_frames
from wfst_asr.errors import OptionError
from wfst_asr.features.pitch import PITCH_VALUES, pitch_features
from wfst_asr.features.plp import equal_loudness, plp_cepstra

_WINDOWS = {
    "povey": lambda length: np.hanning(length) ** 0.85,
    "hamming": np.hamming,
    "hanning": np.hanning,
    "blackman": np.blackman,
    "sine": lambda length: np.sqrt(np.hanning(length)),
    "rectangular": np.ones,
}
_TINY = float(np.finfo(np.float32).eps)
_SPEECH_BAND = 200, 3400
_FRAMES_AT_ONCE = 128  # so that frames and spectra stay in the cache


@dataclass(frozen=True)
class MfccOptions:
    """How samples become cepstra. Frequencies are in hertz and durations in seconds."""

    sample_rate: int = 16000
    frame_length: float = 0.025
    frame_shift: float = 0.010
    num_mel_bins: int = 23
    num_ceps: int = 13
    low_freq: float = 20.0
    high_freq: float = 0.0
    """Zero or less counts down from half the sample rate."""
    preemphasis: float = 0.97
    cepstral_lifter: float = 22.0
    window: str = "povey"
    remove_dc_offset: bool = True
    use_energy: bool = False
    """Put the frame's log energy in place of the first coefficient."""
    energy_floor: float = 0.0
    snip_edges: bool = True
    """Use only whole frames. Otherwise the signal is mirrored at its ends."""
    dither: float = 0.0
    """The standard deviation of added noise, on the 16-bit scale. It is the same in every run."""
    plp: bool = False
    """Take the cepstra of an all-pole model of the loudness in each band."""
    pitch: bool = False
    """Add three values a frame: voicing, log pitch and its slope."""
    warp: float = 1.0
    """Frequencies are divided by this, as a longer or shorter vocal tract would move them."""

    def __post_init__(self) -> None:
        if self.window not in _WINDOWS:
            raise OptionError(f'the window "{self.window}" is not one of {", ".join(_WINDOWS)}')
        for name, value in vars(self).items():
            if isinstance(value, float) and not math.isfinite(value):
                raise OptionError(f"{name} must be a finite number, not {value}")
        if not 0.5 <= self.warp <= 2:
            raise OptionError(f"the warp must be from 0.5 to 2, not {self.warp}")
        if not 1 <= self.sample_rate <= 1_000_000:
            raise OptionError(f"the sample rate must be from 1 Hz to 1 MHz, not {self.sample_rate}")
        if not (
            max(abs(self.frame_length), abs(self.frame_shift)) <= 65536
            and 1 <= self.shift_samples <= 65536
            and 2 <= self.window_samples <= 65536
        ):
            raise OptionError("a frame and its shift must each be 2 to 65,536 samples long")
        if self.window_samples * self.num_mel_bins > 1 << 24:
            raise OptionError(f"frames this long cannot have {self.num_mel_bins} mel bins")
        for name in ("preemphasis", "cepstral_lifter", "dither"):
            if abs(value := getattr(self, name)) > 1e6:
                raise OptionError(f"{name} must be within ±1e6, not {value}")
        if not 1 <= self.num_ceps <= self.num_mel_bins <= 1024:
            raise OptionError(
                f"{self.num_ceps} cepstra cannot come from {self.num_mel_bins} mel bins"
            )
        if not 0 <= self.low_freq < self.top_freq <= self.sample_rate / 2:
            raise OptionError(
                f"the band {self.low_freq:g} to {self.top_freq:g} Hz does not fit "
                f"a sample rate of {self.sample_rate} Hz"
            )

    @property
    def width(self) -> int:
        """The number of values in a frame."""
        return self.num_ceps + PITCH_VALUES * self.pitch

    @property
    def window_samples(self) -> int:
        return int(self.sample_rate * self.frame_length + 1e-6)

    @property
    def shift_samples(self) -> int:
        return int(self.sample_rate * self.frame_shift + 1e-6)

    @property
    def top_freq(self) -> float:
        return self.high_freq if self.high_freq > 0 else self.sample_rate / 2 + self.high_freq


class Cepstra(NamedTuple):
    """An utterance's coefficients, and which of its frames are not digital silence."""

    values: np.ndarray
    audible: np.ndarray
    levels: np.ndarray | None = None
    """Each frame's mean level over the bands where speech is strongest, in decibels."""


def _mel(frequency: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(frequency) / 700)


def _warped(frequencies: np.ndarray, options: MfccOptions) -> np.ndarray:
    """Scaled, but for the top of the band, which bends so that the band keeps its upper edge."""
    if options.warp == 1:
        return frequencies
    top = options.top_freq
    knee = 0.85 * top * min(1, options.warp)
    return np.interp(frequencies, (0, knee, top), (0, knee / options.warp, top), right=2 * top)


def cosine_transform(bands: int, count: int) -> np.ndarray:
    """Orthonormal, with a row for each band and a column for each coefficient."""
    orders = np.arange(count)
    cosines = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, orders))
    return cosines * np.sqrt(np.where(orders, 2, 1) / bands)


class _Tables:
    def __init__(self, options: MfccOptions) -> None:
        length, bands = options.window_samples, options.num_mel_bins
        self.fft_size = 1 << (length - 1).bit_length()
        self.window = np.asarray(_WINDOWS[options.window](length), np.float32)  # type: ignore[operator]
        self.mean_weights = np.full(length, options.remove_dc_offset / length, np.float32)

        edges = np.linspace(_mel(options.low_freq), _mel(options.top_freq), bands + 2)
        mels = _mel(_warped(np.fft.rfftfreq(self.fft_size, 1 / options.sample_rate), options))
        centers = 700 * np.expm1(edges[1:-1] / 1127)
        self.loudness = equal_loudness(centers)
        strong = (_SPEECH_BAND[0] < centers) & (centers < _SPEECH_BAND[1])
        self.level_weights = (10 / np.log(10) * strong / max(strong.sum(), 1)).astype(np.float32)
        triangles = 1 - np.abs(mels - edges[1:-1, None]) / (edges[1] - edges[0])
        self.filters = (self.fft_size**2 * np.maximum(triangles, 0)).astype(np.float32)
        self.starts = (self.filters > 0).argmax(axis=1).astype(np.int32)
        self.stops = self.starts + (self.filters > 0).sum(axis=1, dtype=np.int32)

        orders, lifter = np.arange(options.num_ceps), options.cepstral_lifter
        self.lifter = 1 + lifter / 2 * np.sin(np.pi * orders / (lifter or 1))
        self.cosines = (cosine_transform(bands, len(orders)) * self.lifter).astype(np.float32)


_tables = lru_cache(64)(_Tables)


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(32749, np.float32)


def _mirrored(samples: np.ndarray, options: MfccOptions) -> np.ndarray:
    shift, length = options.shift_samples, options.window_samples
    count = (len(samples) + shift // 2) // shift
    if not count:
        return samples[:0]
    first = length + shift // 2 - length // 2
    padded = np.pad(samples, length, mode="symmetric")
    return padded[first : first + (count - 1) * shift + length]


def compute_mfcc(samples: np.ndarray, options: MfccOptions, position: int = 0) -> Cepstra:
    """The cepstra of mono samples that are at the options' rate and on the 16-bit scale.

    ``position`` counts the samples before these, so that a stream's dither carries on.
    """
    tables, shift = _tables(options), options.shift_samples
    samples = np.ascontiguousarray(samples, np.float32)
    if not options.snip_edges:
        samples = _mirrored(samples, options)
    if options.dither:
        noise = np.roll(_noise(), -position)[: len(samples)]
        samples = samples + np.resize(np.float32(options.dither) * noise, len(samples))
    count = max(0, 1 + (len(samples) - options.window_samples) // shift)
    powers = np.empty((count, options.num_mel_bins), np.float32)
    energies = np.empty(count, np.float32)
    frames = np.zeros((min(count, _FRAMES_AT_ONCE), tables.fft_size), np.float32)
    for start in range(0, count, _FRAMES_AT_ONCE):
        part = slice(start, start + _FRAMES_AT_ONCE)
        block = frames[: count - start]
        cut_frames(
            samples[start * shift :],
            shift,
            tables.window,
            tables.mean_weights,
            options.preemphasis,
            block,
            energies[part],
        )
        # Only with a scale factor does numpy keep to single precision, which is five times faster.
        spectra = np.fft.rfft(block, norm="forward").view(np.float32)
        apply_filters(spectra, tables.filters, tables.starts, tables.stops, powers[part])
    powers = np.maximum(powers, _TINY)
    logs = np.log(powers)
    if options.plp:
        values = plp_cepstra(powers * tables.loudness, options.num_ceps) * tables.lifter
        values = values.astype(np.float32)
    else:
        values = logs @ tables.cosines
    if options.use_energy:
        values[:, 0] = np.log(np.maximum(energies, max(options.energy_floor, _TINY)))
    if options.pitch:
        centers = options.window_samples / 2 + shift * np.arange(count)
        values = np.hstack([values, pitch_features(samples, options.sample_rate, centers)])
    dither_energy = options.window_samples * math.pow(options.dither, 2)
    return Cepstra(values, energies > 1.5 * dither_energy + 1e-3, logs @ tables.level_weights)
