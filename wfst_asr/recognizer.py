"""The public face: audio in; words, times and a lattice out."""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.model import Model, as_model
from wfst_asr.acoustic.transforms import MIN_FRAMES, SpeakerEstimator, apply_transform
from wfst_asr.data.audio import load_samples
from wfst_asr.data.corpus import Corpus, Problem
from wfst_asr.errors import OptionError, StrPath, WfstAsrError
from wfst_asr.features.batch import FeatureBatch
from wfst_asr.graph.graph import Graph, as_graph
from wfst_asr.interop.kaldi_features import read_inputs
from wfst_asr.lattice.lattice import Lattice
from wfst_asr.lattice.result import Result as Result
from wfst_asr.parallel import thread_map
from wfst_asr.progress import progress
from wfst_asr.search.adaptation import speaker_transform
from wfst_asr.search.decoder import Decoder
from wfst_asr.search.options import SearchOptions

# The first pass has only to be roughly right, and a few minutes of a speaker settle a transform.
_FIRST_PASS = {"beam": 8.0, "lattice_beam": 4.0, "max_active": 500, "min_active": 50}
_ADAPTATION_FRAMES = 30_000


class _Pass:
    """A search with one set of Gaussians, which any thread may run."""

    def __init__(self, model: Model, gmms: Gmms, graph: Graph, options: SearchOptions) -> None:
        self._model, self._graph, self._options = model, graph, options
        self._scorer, self._local = gmms.scorer.select(graph.fst.pdfs), threading.local()

    def __call__(self, features: np.ndarray) -> Lattice:
        model = self._model
        if not hasattr(self._local, "decoder"):
            self._local.decoder = Decoder(self._graph, self._options, model.pipeline.frame_shift)
        lattice = self._local.decoder.run(features, self._scorer)
        return replace(lattice, word_penalty=model.word_penalty, calibration=model.calibration)


class Recognizer:
    """A model and a graph, ready to decode. Any number of threads may share one.

    With no model, the bundled English one is used. Keywords are those of ``SearchOptions``. A
    speaker-adaptive model decodes in two passes, unless ``adapt`` is false.
    """

    def __init__(
        self,
        graph: Graph | StrPath,
        model: Model | StrPath | None = None,
        *,
        adapt: bool = True,
        **options: Any,
    ) -> None:
        chosen = SearchOptions(**options)
        self.model, self.graph = model, graph = as_model(model), as_graph(graph)
        graph.check_model(model)
        self.options = replace(chosen, acoustic_scale=chosen.acoustic_scale or model.acoustic_scale)
        self._unadapted, self._estimator = _Pass(model, model.gmms, graph, self.options), None
        if adapt and model.adapted_gmms:
            self._estimator = SpeakerEstimator(model, model.adapted_gmms)
            self._first = _Pass(model, model.gmms, graph, replace(self.options, **_FIRST_PASS))  # type: ignore[arg-type]
            self._adapted = _Pass(model, model.adapted_gmms, graph, self.options)

    def decode(self, audio: StrPath | ArrayLike, sample_rate: int | None = None) -> Result:
        """Decode an audio file, or numpy samples together with their rate."""
        pipeline = self.model.pipeline
        name = Path(audio).stem if isinstance(audio, str | os.PathLike) else "samples"
        samples = load_samples(audio, sample_rate, pipeline.sample_rate)
        return self.decode_features(pipeline(samples), name)

    def decode_features(self, features: np.ndarray, name: str = "features") -> Result:
        """Decode the model's feature vectors, one frame a row."""
        features, size = np.asarray(features), self.model.emissions.dimension
        if features.ndim != 2 or features.shape[1] != size:
            raise OptionError(f"features need the shape (frames, {size}), not {features.shape}")
        if not np.isfinite(features).all():
            raise OptionError("the features hold NaN or infinity")
        return self._decode(name, features, self._adapt([self._listen(features)]))

    def decode_all(
        self, inputs: Corpus | StrPath | Sequence[StrPath], jobs: int | None = None
    ) -> Iterator[Result | Problem]:
        """Decode files, folders, Kaldi data directories or stored features, speaker by speaker.

        Results come in input order. An utterance that fails gives a ``Problem``, not an exception.
        """
        corpus = read_inputs(inputs)
        yield from corpus.problems
        batch = FeatureBatch(self.model.pipeline, corpus.utterances, jobs)
        transforms = self._transforms(batch, jobs) if self._estimator else {}
        yield from batch.map(
            lambda each, features: self._decode(each.id, features, transforms.get(each.speaker))
        )

    def _decode(self, name: str, features: np.ndarray, transform: np.ndarray | None) -> Result:
        if transform is None:
            return Result(name, self._unadapted(features))
        return Result(name, self._adapted(apply_transform(transform, features)))

    def _listen(self, features: np.ndarray) -> tuple[np.ndarray, Lattice] | None:
        """The first pass. An utterance that fails it is reported by the second."""
        features = features[:_ADAPTATION_FRAMES]
        with suppress(WfstAsrError):
            return (features, self._first(features)) if self._estimator else None
        return None

    def _adapt(self, heard: Iterable[tuple[np.ndarray, Lattice] | None]) -> np.ndarray | None:
        if self._estimator is None:
            return None
        return speaker_transform(self._estimator, list(filter(None, heard)))

    def _transforms(self, batch: FeatureBatch, jobs: int | None) -> dict[str, np.ndarray | None]:
        chosen: dict[str, list[int]] = {utterance.speaker: [] for utterance in batch.utterances}
        frames = Counter[str]()
        for index, (utterance, length) in enumerate(
            zip(batch.utterances, batch.lengths, strict=True)
        ):
            if frames[utterance.speaker] < _ADAPTATION_FRAMES:
                chosen[utterance.speaker].append(index)
                frames[utterance.speaker] += length
        speakers = [speaker for speaker in chosen if frames[speaker] >= MIN_FRAMES]
        indices = [index for speaker in speakers for index in chosen[speaker]]
        heard = thread_map(lambda index: self._listen(batch[index]), indices, jobs)
        groups = (list(islice(heard, len(chosen[speaker]))) for speaker in speakers)
        transforms = progress(thread_map(self._adapt, groups, jobs), "adapting", len(speakers))
        return dict(zip(speakers, transforms, strict=True))
