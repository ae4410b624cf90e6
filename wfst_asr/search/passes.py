"""The passes from an utterance's features to its result: adaptation, the search, and rejection."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from wfst_asr.acoustic.emissions import Emissions
from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.transforms import SpeakerEstimator, TransformStatistics
from wfst_asr.errors import WfstAsrError
from wfst_asr.graph.graph import Graph
from wfst_asr.lattice.joining import silence_like
from wfst_asr.lattice.lattice import Lattice
from wfst_asr.lattice.result import Result
from wfst_asr.search.adaptation import ADAPTATION_FRAMES, Heard, Speaker, adapted, learn_speaker
from wfst_asr.search.decoder import Decoder
from wfst_asr.search.options import SearchOptions
from wfst_asr.search.verification import shortfalls, worst_misfit

# The first pass has only to be roughly right.
_FIRST_PASS = {"beam": 8.0, "lattice_beam": 4.0, "max_active": 500, "min_active": 50}
_KEPT_SPEAKERS = 2  # each has Gaussians of its own
REJECTION = 5.0


class Pass:
    """A search with one set of densities, which any thread may run."""

    def __init__(
        self, model: Model, emissions: Emissions, graph: Graph, options: SearchOptions
    ) -> None:
        self._model, self._graph, self._options = model, graph, options
        self.emissions, self._local = emissions, threading.local()
        self.scorer = emissions.scorer.select(graph.fst.pdfs)

    def __call__(self, features: np.ndarray) -> Lattice:
        model = self._model
        if not hasattr(self._local, "decoder"):
            self._local.decoder = Decoder(self._graph, self._options, model.pipeline.frame_shift)
        lattice = self._local.decoder.run(features, self.scorer)
        return replace(lattice, word_penalty=model.word_penalty, calibration=model.calibration)


class Passes:
    def __init__(
        self, model: Model, graph: Graph, options: SearchOptions, adapt: bool, rejection: float
    ) -> None:
        self.model, self.graph, self.options, self._rejection = model, graph, options, rejection
        self._unadapted = self._adapted = Pass(model, model.emissions, graph, options)
        self.estimator = None
        if adapt and (gmms := model.adapted_gmms):
            self.estimator = SpeakerEstimator(model, gmms)
            self._first = Pass(model, model.emissions, graph, replace(options, **_FIRST_PASS))  # type: ignore[arg-type]
            self._adapted = Pass(model, gmms, graph, options)
            self._shifted = lru_cache(_KEPT_SPEAKERS)(
                lambda speaker: Pass(model, speaker.shifts.apply(gmms), graph, options)
            )

    def last(self, speaker: Speaker | None) -> Pass:
        if speaker is None:
            return self._unadapted
        return self._shifted(speaker) if speaker.shifts else self._adapted

    def listen(self, features: np.ndarray) -> Heard:
        """The first pass. An utterance that fails it is reported by the second."""
        features = features[:ADAPTATION_FRAMES]
        with suppress(WfstAsrError):
            return (features, self._first(features)) if self.estimator else None
        return None

    def adapt(
        self, heard: Iterable[Heard], earlier: TransformStatistics | None = None
    ) -> Speaker | None:
        if self.estimator is None:
            return None
        return learn_speaker(self.estimator, heard, earlier, mllr=earlier is None)

    @cached_property
    def blank(self) -> Lattice:
        """A lattice of no frames, with the settings that all the others have."""
        return self._unadapted(np.zeros((0, self.model.pipeline.dimension), np.float32))

    def nothing(self, name: str, frames: int, rejected: bool = False) -> Result:
        lattice = silence_like(self.blank, self.model.phones.optional_silence, frames)
        return Result(name, lattice, settled=replace(lattice.best_path(), rejected=rejected))

    def decode(self, name: str, features: np.ndarray, speaker: Speaker | None) -> Result:
        last, features = self.last(speaker), adapted(speaker, features)
        lattice = last(features)
        if not self.graph.rules:
            return Result(name, lattice)
        best = lattice.best_path(confidences=True)
        match = self.graph.rules.match([word.text for word in best.words])
        if self._rejection < np.inf:
            costs = self.model.acoustic_scale * shortfalls(lattice, features, last.emissions.scorer)
            if not match or worst_misfit(costs, lattice.frame_shift).cost > self._rejection:
                return self.nothing(name, len(features), rejected=True)
        if not match:
            return Result(name, lattice)
        settled = replace(best, rule=match.rule, tags=match.tags, complete=True)
        return Result(name, lattice, settled=settled)
