"""The public face: audio in; words, times and a lattice out."""

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.model import Model, as_model
from wfst_asr.data.audio import load_samples
from wfst_asr.data.corpus import Corpus, Problem
from wfst_asr.errors import OptionError, StrPath
from wfst_asr.features.batch import FeatureBatch
from wfst_asr.graph.graph import Graph, as_graph
from wfst_asr.interop.kaldi_features import read_inputs
from wfst_asr.lattice.result import Result as Result
from wfst_asr.search.decoder import Decoder
from wfst_asr.search.options import SearchOptions


class Recognizer:
    """A model and a graph, ready to decode. Any number of threads may share one.

    With no model, the bundled English one is used. Keywords are those of ``SearchOptions``.
    """

    def __init__(
        self, graph: Graph | StrPath, model: Model | StrPath | None = None, **options: Any
    ) -> None:
        chosen = SearchOptions(**options)
        self.model, self.graph = as_model(model), as_graph(graph)
        self.graph.check_model(self.model)
        self.options = replace(
            chosen, acoustic_scale=chosen.acoustic_scale or self.model.acoustic_scale
        )
        self._scorer = self.model.gmms.scorer.select(self.graph.fst.pdfs)
        self._local = threading.local()

    def decode(self, audio: StrPath | ArrayLike, sample_rate: int | None = None) -> Result:
        """Decode an audio file, or numpy samples together with their rate."""
        pipeline = self.model.pipeline
        name = Path(audio).stem if isinstance(audio, str | os.PathLike) else "samples"
        samples = load_samples(audio, sample_rate, pipeline.sample_rate)
        return self.decode_features(pipeline(samples), name)

    def decode_features(self, features: np.ndarray, name: str = "features") -> Result:
        """Decode the model's feature vectors, one frame a row."""
        features, size = np.asarray(features), self.model.gmms.dimension
        if features.ndim != 2 or features.shape[1] != size:
            raise OptionError(f"features need the shape (frames, {size}), not {features.shape}")
        if not np.isfinite(features).all():
            raise OptionError("the features hold NaN or infinity")
        if not hasattr(self._local, "decoder"):
            self._local.decoder = Decoder(self.graph, self.options, self.model.pipeline.frame_shift)
        lattice, model = self._local.decoder.run(features, self._scorer), self.model
        lattice = replace(lattice, word_penalty=model.word_penalty, calibration=model.calibration)
        return Result(name, lattice)

    def decode_all(
        self, inputs: Corpus | StrPath | Sequence[StrPath], jobs: int | None = None
    ) -> Iterator[Result | Problem]:
        """Decode files, folders, Kaldi data directories or stored features, normalising by speaker.

        Results come in input order. An utterance that fails gives a ``Problem``, not an exception.
        """
        corpus = read_inputs(inputs)
        yield from corpus.problems
        batch = FeatureBatch(self.model.pipeline, corpus.utterances, jobs)
        yield from batch.map(lambda utterance, frames: self.decode_features(frames, utterance.id))
