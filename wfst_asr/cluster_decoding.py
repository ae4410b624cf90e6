"""Batch decoding on a Dask cluster whose workers see the same files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from wfst_asr.data.corpus import Corpus, Problem
from wfst_asr.data.utterance import Utterance
from wfst_asr.errors import StrPath
from wfst_asr.interop.kaldi_features import read_inputs
from wfst_asr.lattice.result import Result
from wfst_asr.recognizer import Recognizer
from wfst_asr.workers import cluster

_SHARD_UTTERANCES = 50

Settings = tuple[Path, Path | None, tuple[tuple[str, Any], ...]]


@lru_cache(maxsize=1)
def _recognizer(settings: Settings, _run: Path) -> Recognizer:
    graph, model, options = settings
    return Recognizer(graph, model, **dict(options))


def _decode(settings: Settings, shard: list[Utterance], folder: Path) -> list[Result | Problem]:
    return list(_recognizer(settings, folder).decode_all(Corpus(shard), jobs=1))


def _shards(utterances: Sequence[Utterance]) -> Iterator[list[Utterance]]:
    """Whole speakers, in the order in which they first come."""
    speakers: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        absolute = replace(utterance, path=Path(utterance.path).absolute())
        speakers.setdefault(utterance.speaker, []).append(absolute)
    shard: list[Utterance] = []
    for number, spoken in enumerate(speakers.values(), 1):
        shard += spoken
        if len(shard) >= _SHARD_UTTERANCES or number == len(speakers):
            yield shard
            shard = []


def decode_on_cluster(
    scheduler: str,
    inputs: Corpus | StrPath | Sequence[StrPath],
    graph: StrPath,
    model: StrPath | None = None,
    **options: Any,
) -> Iterator[Result | Problem]:
    """What ``Recognizer(graph, model, **options).decode_all(inputs)`` gives, in input order."""
    symbols = Recognizer(graph, model, **options).graph.symbols  # a fault shows here, and once
    model_path = None if model is None else Path(model).absolute()
    settings = Path(graph).absolute(), model_path, tuple(options.items())
    corpus = read_inputs(inputs)
    yield from corpus.problems
    finished: dict[str, Result | Problem] = {}
    with cluster(scheduler) as workers:
        shards = workers.map(_decode, settings, _shards(corpus.utterances))
        for utterance in corpus.utterances:
            while utterance.id not in finished:
                finished.update((outcome.id, outcome) for outcome in next(shards))
            outcome = finished.pop(utterance.id)
            if isinstance(outcome, Result):
                outcome = replace(outcome, lattice=replace(outcome.lattice, symbols=symbols))
            yield outcome
