"""Audio files and arrays as mono float32 samples on the 16-bit scale, at a wanted rate."""

import logging
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.data.levels import faint_gain, mix_channels
from wfst_asr.data.recording import MAX_CHANNELS, MAX_RATE, MIN_RATE, Recording
from wfst_asr.errors import FileError, OptionError, StrPath

if TYPE_CHECKING:
    from soundfile import SoundFile

MAX_HOURS = 12
# Times written by hand or rounded by other tools overshoot a little. Kaldi allows as much.
MAX_OVERSHOOT = 0.5

_FULL_SCALE = 32768
# Float audio may pass 1 by a little, but not by this much unless it is on an integer scale.
_MAX_FLOAT_PEAK = 100
_BLOCK_SAMPLES, _STREAMED_SAMPLES = 1 << 24, 1 << 18
_PLACEHOLDER_SIZE = 0x7F000000  # a writer to a pipe claims at least this many bytes, or none
_SHORT_DATA = re.compile(r"^data : (\d+) \(should be", re.MULTILINE)

logger = logging.getLogger(__name__)


def read_audio(
    audio: Recording | StrPath, rate: int, start: float = 0.0, end: float | None = None
) -> np.ndarray:
    """The samples from `start` to `end` seconds."""
    recording = Recording.of(audio)
    with _reading(recording, rate, start, end) as file:
        blocks = list(_read_span(recording.name, file, start, end, _BLOCK_SAMPLES, MAX_HOURS))
        samples = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return prepare_samples(samples, file.samplerate, rate, frames_first=True)


def read_blocks(
    audio: Recording | StrPath, rate: int, start: float = 0.0, end: float | None = None
) -> Iterator[np.ndarray]:
    """What ``read_audio`` gives, a few seconds at a time, and so for any length."""
    recording = Recording.of(audio)

    def mixed(file: "SoundFile") -> Iterator[np.ndarray]:
        for block in _read_span(recording.name, file, start, end, _STREAMED_SAMPLES, math.inf):
            yield mix_channels(scaled_frames(block, frames_first=True))

    with _reading(recording, rate, start, end) as file:
        gain = faint_gain(mixed(file))
    with _reading(recording, rate, start, end) as file:
        resampler = Resampler(file.samplerate, rate)
        yield from (resampler(gain * block) for block in mixed(file))
        yield resampler(np.zeros(0, np.float32), last=True)


@contextmanager
def _reading(
    recording: Recording, rate: int, start: float, end: float | None
) -> Iterator["SoundFile"]:
    _check_rate(rate)
    if not (0 <= start < math.inf and (end is None or start < end < math.inf)):
        raise OptionError(f"a segment cannot run from {start} s to {end} s")
    try:
        with recording.open() as file:
            yield file
    except OptionError as error:
        raise FileError(recording.name, str(error)) from None


def read_header(audio: Recording | StrPath) -> tuple[int, float]:
    """The rate that a file was recorded at, and the seconds that it claims to last."""
    with Recording.of(audio, peek=True).open() as file:
        return file.samplerate, file.frames / file.samplerate


def scaled_frames(samples: ArrayLike, frames_first: bool = False) -> np.ndarray:
    """Floats in -1..1, or integer PCM, as frames by channels on the 16-bit scale.

    The shorter of two axes holds the channels, unless `frames_first` says that the second does.
    """
    try:
        array = np.asarray(samples)
    except ValueError as error:
        raise OptionError(f"the samples do not form an array: {error}") from None
    frames = array[:, None] if array.ndim == 1 else array
    if array.ndim == 2 and not frames_first and len(array) < array.shape[1]:
        frames = array.T
    if array.size and (frames.ndim != 2 or frames.shape[1] > MAX_CHANNELS):
        raise OptionError(
            f"the samples have the shape {array.shape}; give one row of samples, "
            f"or frames by channels with at most {MAX_CHANNELS} channels"
        )
    return _to_16_bit_scale(frames) if array.size else np.zeros((0, 1), np.float32)


def prepare_samples(
    samples: ArrayLike, from_rate: int, rate: int, *, frames_first: bool = False
) -> np.ndarray:
    """Convert what ``scaled_frames`` takes to one channel at ``rate``, raised if it is faint."""
    resampler = Resampler(from_rate, rate)
    mixed = mix_channels(scaled_frames(samples, frames_first))
    gain = faint_gain([mixed])
    return resampler(mixed if gain == 1 else gain * mixed, last=True)


class Resampler:
    """Takes one channel's samples, block after block."""

    def __init__(self, from_rate: int, rate: int) -> None:
        _check_rate(from_rate)
        _check_rate(rate)
        self._stream = None
        if from_rate != rate:
            import soxr

            self._stream = soxr.ResampleStream(from_rate, rate, 1)

    def __call__(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        if self._stream is None:
            return samples
        return self._stream.resample_chunk(np.ascontiguousarray(samples), last)


def _check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise OptionError(f"the sample rate is {rate} Hz, outside {MIN_RATE} to {MAX_RATE} Hz")


def _to_16_bit_scale(array: np.ndarray) -> np.ndarray:
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    if kind == "f":
        peak = float(np.abs(array).max())
        if not math.isfinite(peak):
            raise OptionError("some samples are NaN or infinite")
        if peak > _MAX_FLOAT_PEAK:
            raise OptionError(
                f"float samples belong in -1..1, but these reach {peak:g}; "
                "divide 16-bit values by 32768"
            )
        scale = float(_FULL_SCALE)
    elif (kind, bits) == ("u", 8):
        return (array.astype(np.float32) - 128) * 256
    elif kind == "i" and bits <= 32:
        scale = 2.0 ** (16 - bits)
    elif kind == "i" and array.min() >= -_FULL_SCALE and array.max() < _FULL_SCALE:
        scale = 1.0  # a list of Python integers
    else:
        raise OptionError(
            f"the samples are {array.dtype}; give floats in -1..1, int16, int32 or uint8"
        )
    scaled = array.astype(np.float32)
    if scale != 1:
        scaled *= scale
    return scaled


def _read_span(
    path: StrPath, file: "SoundFile", start: float, end: float | None, block: int, hours: float
) -> Iterator[np.ndarray]:
    rate, duration = file.samplerate, file.frames / file.samplerate
    if file.frames == 0:
        raise FileError(path, "holds no samples")
    if start >= duration or (end is not None and end > duration + MAX_OVERSHOOT):
        span = f"from {start:g} s" + ("" if end is None else f" to {end:g} s")
        raise FileError(path, f"is {duration:.2f} s long, too short for the segment {span}")
    first = round(start * rate)
    wanted = (file.frames if end is None else min(round(end * rate), file.frames)) - first
    if wanted > hours * 3600 * rate:
        raise FileError(
            path,
            f"its header gives no length, or one past the limit of {hours} hours. "
            "To rewrite it in parts: ffmpeg -i FILE -f segment -segment_time 3600 part%d.wav",
        )
    if first:
        file.seek(first)
    # Reading in blocks keeps a false length in the header from claiming memory.
    dtype, size = "int16" if file.subtype == "PCM_16" else "float32", block // file.channels
    while True:
        yield (samples := file.read(min(wanted, size), dtype))
        if (wanted := wanted - len(samples)) <= 0 or len(samples) < size:
            break
    claim = _SHORT_DATA.search(file.extra_info) if end is None else None
    if wanted > MAX_OVERSHOOT * rate or (claim and int(claim[1]) < _PLACEHOLDER_SIZE):
        logger.warning("%s: is shorter than its header says, so its end may be missing", path)


def load_samples(audio: StrPath | ArrayLike, from_rate: int | None, rate: int) -> np.ndarray:
    """Read a file, or convert numpy samples, which need their rate."""
    if isinstance(audio, str | os.PathLike):
        return read_audio(audio, rate)
    if from_rate is None:
        raise OptionError("samples need their rate: give sample_rate")
    return prepare_samples(audio, from_rate, rate)
