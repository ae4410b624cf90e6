"""The utterances to train on, as features and word numbers, and those that cannot be used."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.acoustic.hmm import SPEECH
from wfst_asr.arrays import ranges
from wfst_asr.data.corpus import Corpus, Problem
from wfst_asr.data.utterance import Utterance
from wfst_asr.errors import FileError, MismatchError, WfstAsrError
from wfst_asr.features.batch import FeatureBatch
from wfst_asr.features.mfcc import MfccOptions
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.graph.lexicon import Pronouncer
from wfst_asr.graph.transcripts import Transcripts
from wfst_asr.parallel import thread_map

log = logging.getLogger(__name__)

_MAX_SAMPLE_RATE = 16000  # speech holds little above 8 kHz that a model could use
_PRIOR_FRAMES = 100
_RATES_SAMPLED = 200
MAX_UTTERANCE_SECONDS = 600


@dataclass(frozen=True)
class Example:
    id: str
    origin: str
    features: np.ndarray
    phones: np.ndarray
    """The marked phones of each word's first pronunciation."""


def corpus_sample_rate(utterances: Sequence[Utterance]) -> int:
    """The median rate of the recordings, up to 16 kHz."""
    rates = []
    for utterance in utterances[:: 1 + len(utterances) // _RATES_SAMPLED]:
        try:
            rates.append(utterance.sample_rate())
        except FileError:
            continue  # it is reported when it is read
    return (
        min(sorted(rates)[(len(rates) - 1) // 2], _MAX_SAMPLE_RATE) if rates else _MAX_SAMPLE_RATE
    )


class TrainingSet:
    def __init__(
        self, corpus: Corpus, pronouncer: Pronouncer, sample_rate: int | None, jobs: int | None
    ) -> None:
        self.problems: list[Problem] = []
        for problem in corpus.problems:
            self.skip(problem)
        self.transcripts = Transcripts({u.id: u.text or "" for u in corpus.utterances}, pronouncer)
        self.unknown_words = self._report_unknown_words(corpus, pronouncer.source)

        if sample_rate is None:
            sample_rate = corpus_sample_rate(corpus.utterances)
        mfcc = MfccOptions(sample_rate, dither=1.0)
        batch = FeatureBatch(FeaturePipeline.with_deltas(mfcc), corpus.utterances, jobs)
        for problem in batch.problems:
            self.skip(problem)
        total = sum(batch.statistics.values(), np.zeros((3, mfcc.num_ceps)))
        prior = _PRIOR_FRAMES * total / max(total[0, 0], 1)
        self.pipeline = batch.pipeline = replace(batch.pipeline, prior=prior)

        self.examples: list[Example] = []
        all_features = thread_map(batch.__getitem__, range(len(batch)), jobs)
        for utterance, features in zip(batch.utterances, all_features, strict=True):
            self._add(utterance, features)
        if not self.examples:
            raise WfstAsrError("none of the utterances can be trained on")

    def skip(self, problem: Problem) -> None:
        log.warning("skipping %s: %s", *problem)
        self.problems.append(problem)

    def _add(self, utterance: Utterance, features: np.ndarray) -> None:
        entries = self.transcripts.pronunciations
        first = np.searchsorted(entries.words, self.transcripts.sentences[utterance.id])
        starts = entries.offsets[first]
        phones = entries.phones[ranges(starts, entries.offsets[first + 1] - starts)]
        seconds = len(features) * self.pipeline.frame_shift
        if not len(phones):
            reason = "its transcript has no words"
        elif len(features) < len(SPEECH) * len(phones):
            reason = f"{seconds:.2f} s of audio is too short for its {len(phones)} phones"
        elif seconds > MAX_UTTERANCE_SECONDS:
            reason = f"it is longer than the limit of {MAX_UTTERANCE_SECONDS} s; cut it in segments"
        else:
            self.examples.append(Example(utterance.id, utterance.origin, features, phones))
            return
        self.skip(Problem(utterance.id, f"{utterance.origin}: {reason}"))

    def _report_unknown_words(self, corpus: Corpus, lexicon: str) -> dict[str, int]:
        transcripts, counts, places = self.transcripts, Counter[str](), {}
        for utterance in reversed(corpus.utterances):
            for word in transcripts.sentences[utterance.id]:
                if word in transcripts.unknown_words:
                    counts[transcripts.words[word]] += 1
                    places[transcripts.words[word]] = utterance.origin
        if counts:
            total = sum(map(len, transcripts.sentences.values()))
            ranked = sorted(counts, key=lambda word: (-counts[word], word))
            summary = f"{counts.total():,} of the {total:,} words spoken are not in {lexicon}"
            if 2 * counts.total() > total:
                raise MismatchError(
                    f'{summary}, such as "{ranked[0]}" at {places[ranked[0]]}. '
                    "Is it the lexicon of this language?"
                )
            listed = ", ".join(f"{word} ({counts[word]})" for word in ranked)
            log.warning("%s, and train the unknown word: %s", summary, listed)
        return dict(counts)
