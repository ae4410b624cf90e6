"""Features for many utterances, normalised by speaker."""

import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import IO, TypeVar

import numpy as np

from wfst_asr.data.corpus import Problem
from wfst_asr.data.utterance import Utterance
from wfst_asr.errors import FileError, WfstAsrError
from wfst_asr.features.mfcc import Cepstra
from wfst_asr.features.pauses import is_steady
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.features.pretrained import PosteriorPipeline
from wfst_asr.parallel import thread_map
from wfst_asr.progress import progress

Value = TypeVar("Value")

# Cepstra are kept from the first pass up to this size (about 14 hours), and computed twice beyond.
# A pretrained network's take too long for that, and wait in a temporary file.
_KEPT_BYTES = 1 << 28


@dataclass(frozen=True)
class StoredFeatures(Utterance, ABC):
    """An utterance that comes as a matrix: raw cepstra, or the model's finished features."""

    @abstractmethod
    def matrix(self) -> np.ndarray: ...


class FeatureBatch:
    """Reads all the audio once, for each speaker's statistics; then serves features by index.

    ``utterances`` are those that could be read, and ``problems`` tell of the others. With
    ``spot_silence``, ``silent`` has the IDs of those that hold no speech.
    """

    def __init__(
        self,
        pipeline: FeaturePipeline,
        utterances: Sequence[Utterance],
        jobs: int | None = None,
        *,
        spot_silence: bool = False,
    ) -> None:
        self.pipeline = pipeline
        self.utterances: list[Utterance] = []
        self.problems: list[Problem] = []
        self.lengths: list[int] = []
        self.silent: set[str] = set()
        self._jobs = jobs
        self.statistics: dict[str, np.ndarray] = {}
        self._kept: list[Cepstra] = []
        self._file: IO[bytes] | None = None
        self._spilled: dict[int, int] = {}
        self._reading = threading.Lock()
        size = 0
        measured = zip(utterances, thread_map(self._measure, utterances, jobs), strict=True)
        for utterance, outcome in progress(measured, "reading audio", len(utterances)):
            if isinstance(outcome, Problem):
                self.problems.append(outcome)
                continue
            cepstra, statistics = outcome
            self.utterances.append(utterance)
            self.lengths.append(len(cepstra.values))
            if spot_silence and is_steady(cepstra, pipeline.frame_shift):
                self.silent.add(utterance.id)
            speaker = utterance.speaker
            self.statistics[speaker] = self.statistics.get(speaker, 0) + statistics
            size += cepstra.values.nbytes
            if size <= _KEPT_BYTES:
                self._kept.append(cepstra)
            elif isinstance(pipeline, PosteriorPipeline) and not isinstance(
                utterance, StoredFeatures
            ):
                self._spill(cepstra.values)

    def _spill(self, values: np.ndarray) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._spilled[len(self) - 1] = self._file.tell()
        self._file.write(values.tobytes())
        self._file.flush()

    def _cepstra(self, utterance: Utterance) -> Cepstra:
        pipeline = self.pipeline
        if not isinstance(utterance, StoredFeatures):
            return pipeline.cepstra(utterance.read(pipeline.sample_rate))
        try:
            return pipeline.stored_cepstra(utterance.matrix())
        except ValueError as error:
            raise FileError(utterance.path, f"{utterance.id} {error}") from None

    def _is_finished(self, cepstra: Cepstra) -> bool:
        return cepstra.values.shape[1] != self.pipeline.raw_width

    def _measure(self, utterance: Utterance) -> tuple[Cepstra, np.ndarray] | Problem:
        try:
            cepstra = self._cepstra(utterance)
        except FileError as error:
            return Problem(utterance.id, str(error))
        if self._is_finished(cepstra):
            return cepstra, np.zeros((3, 1))
        return cepstra, self.pipeline.statistics(cepstra)

    def map(
        self, function: Callable[..., Value], extras: Iterable[tuple] | None = None
    ) -> Iterator[Value | Problem]:
        """The problems so far, then ``function(utterance, features, *extra)`` for each one."""

        def call(item: tuple[int, tuple]) -> Value | Problem:
            index, extra = item
            utterance = self.utterances[index]
            try:
                return function(utterance, self[index], *extra)
            except FileError as error:
                return Problem(utterance.id, str(error))
            except WfstAsrError as error:
                return Problem(utterance.id, f"{utterance.path}: {utterance.id}: {error}")

        yield from self.problems
        yield from thread_map(
            call, zip(range(len(self)), extras or repeat(()), strict=False), self._jobs
        )

    def __len__(self) -> int:
        return len(self.utterances)

    def cepstra(self, index: int) -> Cepstra:
        if self._file and index in self._spilled:
            shape = self.lengths[index], self.pipeline.raw_width
            with self._reading:
                self._file.seek(self._spilled[index])
                data = self._file.read(4 * shape[0] * shape[1])
            return self.pipeline.stored_cepstra(np.frombuffer(data, np.float32).reshape(shape))
        return (
            self._kept[index] if index < len(self._kept) else self._cepstra(self.utterances[index])
        )

    def __getitem__(self, index: int) -> np.ndarray:
        utterance, cepstra = self.utterances[index], self.cepstra(index)
        if self._is_finished(cepstra):
            return cepstra.values
        return self.pipeline.features(cepstra, self.statistics[utterance.speaker])
