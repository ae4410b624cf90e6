"""Forced alignment: when each word and phone of a known transcript was said."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.model import Model, as_model
from wfst_asr.data.audio import load_samples
from wfst_asr.data.corpus import Corpus, Problem
from wfst_asr.data.lexicon import Lexicon
from wfst_asr.errors import StrPath
from wfst_asr.features.batch import FeatureBatch
from wfst_asr.graph.lexicon import Pronouncer
from wfst_asr.graph.packed import PackedFst
from wfst_asr.graph.transcripts import Transcripts
from wfst_asr.interop.kaldi_features import read_inputs
from wfst_asr.lattice.determinize import determinize_raw_lattice
from wfst_asr.lattice.hypothesis import Hypothesis
from wfst_asr.lattice.lattice import Lattice
from wfst_asr.lattice.symbols import Symbols
from wfst_asr.recognizer import Result
from wfst_asr.search.decoder import SearchError
from wfst_asr.search.forced import ALIGNMENT_SCALE, force_alignment

log = logging.getLogger(__name__)


class Aligner:
    """Words that the lexicon lacks keep their spelling, and are aligned as the unknown word."""

    def __init__(
        self, model: Model | StrPath | None = None, lexicon: Lexicon | StrPath | None = None
    ) -> None:
        self.model = as_model(model)
        self._pronouncer = Pronouncer(self.model.choose_lexicon(lexicon), self.model.phones)

    def align(
        self, audio: StrPath | ArrayLike, transcript: str, sample_rate: int | None = None
    ) -> Hypothesis:
        """Align an audio file, or numpy samples together with their rate."""
        pipeline = self.model.pipeline
        features = pipeline(load_samples(audio, sample_rate, pipeline.sample_rate))
        return self._prepare({"": transcript})("", features).best

    def align_all(
        self, inputs: Corpus | StrPath | Sequence[StrPath], jobs: int | None = None
    ) -> Iterator[Result | Problem]:
        """Align a corpus, in input order. An utterance that fails gives a ``Problem``."""
        corpus = read_inputs(inputs, transcripts=True)
        yield from corpus.problems
        align = self._prepare({each.id: each.text or "" for each in corpus.utterances})
        batch = FeatureBatch(self.model.pipeline, corpus.utterances, jobs)
        yield from batch.map(lambda utterance, features: align(utterance.id, features))

    def _prepare(self, texts: Mapping[str, str]) -> Callable[[str, np.ndarray], Result]:
        model, transcripts = self.model, Transcripts(texts, self._pronouncer)
        if unknown := sorted(transcripts.words[word] for word in transcripts.unknown_words):
            source = self._pronouncer.source
            log.warning("%d words are not in %s: %s", len(unknown), source, " ".join(unknown))
        transitions, entries = model.transitions, transcripts.pronunciations
        symbols = Symbols(transcripts.words, model.phones.names, transitions, model.fingerprint)
        speller, scale = entries.speller(), ALIGNMENT_SCALE

        def align(name: str, features: np.ndarray) -> Result:
            graph = transcripts.compose(model, name)
            fst = PackedFst.from_fst(graph, transitions, transitions.leaving_costs)
            raw = force_alignment(fst, features, model.emissions.scorer.select(fst.pdfs))
            if raw is None:
                raise SearchError("the audio cannot be aligned with its transcript")
            parts = determinize_raw_lattice(raw, symbols, speller, entries.start_cost, scale, 0)
            lattice = Lattice(*parts, symbols, model.pipeline.frame_shift, scale, "the transcript")
            return Result(name, lattice, with_phones=True, forced=True)

        return align
