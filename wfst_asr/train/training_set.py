"""The corpus, cut into shards, and what of it cannot be used."""

import heapq
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wfst_asr.acoustic.hmm import SPEECH
from wfst_asr.data.corpus import Corpus, Problem
from wfst_asr.data.utterance import Utterance
from wfst_asr.errors import FileError, MismatchError, WfstAsrError
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.graph.pronouncer import Pronouncer
from wfst_asr.graph.transcripts import Transcripts
from wfst_asr.progress import progress
from wfst_asr.train.shard import Shard, ShardCache
from wfst_asr.workers import Workers

log = logging.getLogger(__name__)

_MAX_SAMPLE_RATE = 16000  # speech holds little above 8 kHz that a model could use
_RATES_SAMPLED = 200
MAX_UTTERANCE_SECONDS = 600
# Shards are sized by their transcripts, before any audio is read: this is about 20 minutes. They
# depend on the corpus alone, so sums come out the same for any number of workers.
_SHARD_CHARACTERS = 17_000
_MIN_SHARDS, _MAX_SHARDS = 4, 1024


def corpus_sample_rate(utterances: Sequence[Utterance]) -> int:
    """The median rate of the recordings, up to 16 kHz."""
    rates = []
    for utterance in utterances[:: 1 + len(utterances) // _RATES_SAMPLED]:
        try:
            rates.append(utterance.sample_rate())
        except FileError:
            continue  # it is reported when it is read
    rates = sorted(rates) or [_MAX_SAMPLE_RATE]
    return min(rates[(len(rates) - 1) // 2], _MAX_SAMPLE_RATE)


def _deal(utterances: Sequence[Utterance]) -> list[list[Utterance]]:
    """Share the speakers out evenly. One who would overfill a shard counts as several."""
    parts: dict[str, list[Utterance]] = {}
    spoken, sizes = Counter[str](), Counter[str]()
    for utterance in utterances:
        name = f"{utterance.speaker} {spoken[utterance.speaker] // _SHARD_CHARACTERS}"
        parts.setdefault(name, []).append(
            replace(utterance, speaker=name, path=Path(utterance.path).absolute())
        )
        spoken[utterance.speaker] += 10 + len(utterance.text or "")
        sizes[name] += 10 + len(utterance.text or "")
    count = min(max(_MIN_SHARDS, 2 * round(sizes.total() / _SHARD_CHARACTERS / 2)), _MAX_SHARDS)
    shards: list[list[Utterance]] = [[] for _ in range(count)]
    loads = [(0, number) for number in range(count)]
    for name, size in sizes.most_common():
        load, number = loads[0]
        shards[number] += parts[name]
        heapq.heapreplace(loads, (load + size, number))
    return list(filter(None, shards))


class _Survey(NamedTuple):
    lengths: dict[str, int]
    problems: list[Problem]
    statistics: np.ndarray


def _survey(pipeline: FeaturePipeline, shard: Shard, folder: Path) -> _Survey:
    meta = ShardCache(shard, folder).cepstra(pipeline).meta
    statistics = sum(map(np.array, meta["statistics"].values()), np.zeros((3, pipeline.mfcc.width)))
    survey = _Survey({}, [Problem(*problem) for problem in meta["problems"].items()], statistics)
    for utterance in shard.utterances:
        if (frames := meta["lengths"].get(utterance.id)) is None:
            continue
        phones = len(shard.transcripts.first_phones(utterance.id))
        seconds = frames * pipeline.frame_shift
        if not phones:
            reason = "its transcript has no words"
        elif frames < len(SPEECH) * phones:
            reason = f"{seconds:.2f} s of audio is too short for its {phones} phones"
        elif seconds > MAX_UTTERANCE_SECONDS:
            reason = f"it is longer than the limit of {MAX_UTTERANCE_SECONDS} s; cut it in segments"
        else:
            survey.lengths[utterance.id] = frames
            continue
        survey.problems.append(Problem(utterance.id, f"{utterance.origin}: {reason}"))
    return survey


class TrainingSet:
    def __init__(
        self, corpus: Corpus, pronouncer: Pronouncer, pipeline: FeaturePipeline, workers: Workers
    ) -> None:
        self.pronouncer, self.problems = pronouncer, list[Problem]()
        self.skip(corpus.problems)
        self.shards = [
            Shard(number, part, Transcripts({u.id: u.text or "" for u in part}, pronouncer))
            for number, part in enumerate(_deal(corpus.utterances))
        ]
        self.unknown_words = self._report_unknown_words()

        self.lengths: list[dict[str, int]] = []
        """For each shard, the frames of each usable utterance."""
        self.statistics = np.zeros((3, pipeline.mfcc.width))
        surveys = workers.map(_survey, pipeline, self.shards)
        for survey in progress(surveys, "reading audio", len(self.shards)):
            self.lengths.append(survey.lengths)
            self.statistics += survey.statistics
            self.skip(survey.problems)
        self.all_lengths = np.sort([n for lengths in self.lengths for n in lengths.values()])
        if not len(self.all_lengths):
            raise WfstAsrError("none of the utterances can be trained on")
        self.frames = int(self.all_lengths.sum())
        self.seconds = self.frames * pipeline.frame_shift
        log.info(
            "training on %d utterances, %.1f minutes at %d Hz",
            *(len(self.all_lengths), self.seconds / 60, pipeline.sample_rate),
        )

    def skip(self, problems: Sequence[Problem]) -> None:
        for problem in problems:
            log.warning("skipping %s: %s", *problem)
        self.problems += problems

    def _report_unknown_words(self) -> dict[str, int]:
        counts, places, total = Counter[str](), dict[str, str](), 0
        for shard in self.shards:
            for utterance in shard.utterances:
                sentence = shard.transcripts.sentences[utterance.id]
                total += len(sentence)
                for word in filter(shard.transcripts.unknown_words.__contains__, sentence):
                    counts[shard.transcripts.words[word]] += 1
                    places.setdefault(shard.transcripts.words[word], utterance.origin)
        ranked = sorted(counts, key=lambda word: (-counts[word], word))
        source = self.pronouncer.source
        summary = f"{counts.total():,} of the {total:,} words spoken are not in {source}"
        if 2 * counts.total() > total:
            raise MismatchError(
                f'{summary}, such as "{ranked[0]}" at {places[ranked[0]]}. '
                "Is it the lexicon of this language?"
            )
        if counts:
            listed = ", ".join(f"{word} ({counts[word]})" for word in ranked)
            log.warning("%s, and train the unknown word: %s", summary, listed)
        return {word: counts[word] for word in ranked}
