"""Features for many utterances, normalised by speaker."""

from collections.abc import Sequence

import numpy as np

from wfst_asr.data.corpus import Problem
from wfst_asr.data.utterance import Utterance
from wfst_asr.errors import FileError
from wfst_asr.features.mfcc import Cepstra
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.parallel import thread_map
from wfst_asr.progress import progress

# Cepstra are kept from the first pass up to this size (about 14 hours), and computed twice beyond.
_KEPT_BYTES = 1 << 28


class FeatureBatch:
    """Reads all the audio once, for each speaker's statistics; then serves features by index.

    ``utterances`` are those that could be read, and ``problems`` tell of the others.
    """

    def __init__(
        self, pipeline: FeaturePipeline, utterances: Sequence[Utterance], jobs: int | None = None
    ) -> None:
        self.pipeline = pipeline
        self.utterances: list[Utterance] = []
        self.problems: list[Problem] = []
        self.statistics: dict[str, np.ndarray] = {}
        self._kept: list[Cepstra] = []
        size = 0
        measured = zip(utterances, thread_map(self._measure, utterances, jobs), strict=True)
        for utterance, outcome in progress(measured, "reading audio", len(utterances)):
            if isinstance(outcome, Problem):
                self.problems.append(outcome)
                continue
            cepstra, statistics = outcome
            self.utterances.append(utterance)
            speaker = utterance.speaker
            self.statistics[speaker] = self.statistics.get(speaker, 0) + statistics
            size += cepstra.values.nbytes
            if size <= _KEPT_BYTES:
                self._kept.append(cepstra)

    def _cepstra(self, utterance: Utterance) -> Cepstra:
        return self.pipeline.cepstra(utterance.read(self.pipeline.sample_rate))

    def _measure(self, utterance: Utterance) -> tuple[Cepstra, np.ndarray] | Problem:
        try:
            cepstra = self._cepstra(utterance)
        except FileError as error:
            return Problem(utterance.id, str(error))
        return cepstra, self.pipeline.statistics(cepstra)

    def __len__(self) -> int:
        return len(self.utterances)

    def __getitem__(self, index: int) -> np.ndarray:
        utterance = self.utterances[index]
        cepstra = self._kept[index] if index < len(self._kept) else self._cepstra(utterance)
        return self.pipeline.features(cepstra, self.statistics[utterance.speaker])
