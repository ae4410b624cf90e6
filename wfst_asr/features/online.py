"""Audio and features that come a little at a time."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.data.audio import Resampler, scaled_frames
from wfst_asr.data.levels import mix_channels
from wfst_asr.errors import OptionError
from wfst_asr.features.mfcc import Cepstra, compute_mfcc
from wfst_asr.features.network import NetworkStream
from wfst_asr.features.pipeline import FeaturePipeline

BLOCK_SECONDS = 0.06
_PITCH_CONTEXT = 100  # frames


class Blocks:
    """Turns chunks of any size into blocks of one size, so nothing later depends on the chunks."""

    def __init__(self, from_rate: int, rate: int) -> None:
        self._resampler, self._size = Resampler(from_rate, rate), round(BLOCK_SECONDS * from_rate)
        self._chunks: list[np.ndarray] = []
        self._frames, self._odd_byte = 0, b""

    def feed(self, chunk: ArrayLike | bytes) -> list[np.ndarray]:
        """Bytes are 16-bit little-endian mono, and may end in the middle of a sample."""
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(chunk)
            chunk, self._odd_byte = (
                np.frombuffer(data, "<i2", len(data) // 2),
                data[len(data) & ~1 :],
            )
        frames = scaled_frames(chunk, frames_first=True)
        if not len(frames):
            return []
        if self._chunks and frames.shape[1] != self._chunks[0].shape[1]:
            counts = f"from {self._chunks[0].shape[1]} to {frames.shape[1]}"
            raise OptionError(f"the stream's channels changed {counts}")
        self._chunks.append(frames)
        self._frames += len(frames)
        if self._frames < self._size:
            return []
        starts = range(self._size, self._frames + 1, self._size)
        *blocks, rest = np.split(np.concatenate(self._chunks), starts)
        self._chunks, self._frames = [rest.copy()], len(rest)
        return [self._resampler(mix_channels(block)) for block in blocks]

    def finish(self) -> np.ndarray:
        rest = np.concatenate(self._chunks or [np.zeros((0, 1), np.float32)])
        return self._resampler(mix_channels(rest), last=True)


class OnlineFeatures:
    """One utterance's features, normalised by what has been heard of the speaker so far."""

    def __init__(self, pipeline: FeaturePipeline, statistics: np.ndarray | float) -> None:
        self._pipeline, self._statistics = pipeline, statistics
        self._options = replace(pipeline.mfcc, snip_edges=True)
        self._network = pipeline.network and NetworkStream(pipeline.network)
        self._samples, self._position, self._known = np.zeros(0, np.float32), 0, 0
        self._window: np.ndarray | None = None
        self.levels = np.zeros(0, np.float32)

    def _cepstra(self, samples: np.ndarray) -> Cepstra:
        self._samples = np.append(self._samples, samples)
        values, audible, levels = compute_mfcc(self._samples, self._options, self._position)
        assert levels is not None
        new = slice(self._known, None)
        self._known = min(len(values), _PITCH_CONTEXT * self._options.pitch)
        spent = (len(values) - self._known) * self._options.shift_samples
        self._samples, self._position = self._samples[spent:], self._position + spent
        self.levels = np.append(self.levels, levels[new])
        return Cepstra(values[new], audible[new])

    def feed(self, samples: np.ndarray) -> np.ndarray:
        pipeline, cepstra = self._pipeline, self._cepstra(samples)
        if not len(cepstra.values):
            return np.zeros((0, pipeline.dimension), np.float32)
        self._statistics = statistics = self._statistics + pipeline.statistics(cepstra)
        values = pipeline.normalized(cepstra.values, statistics)
        before = values[[0] * pipeline.left_context] if self._window is None else self._window
        values = np.concatenate([before, values])
        features = pipeline.projected(values)
        self._window = values[len(features) :]
        return self._network.feed(features) if self._network else features
