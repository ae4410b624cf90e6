"""Long recordings, in constant memory: cut at pauses, decoded in chapters, and joined again.

A chapter is a couple of minutes of pieces. It is normalised and adapted to as one speaker, and is
one thread's task.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from wfst_asr.features.pauses import Piece, cut_at_pauses
from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.lattice.joining import Joiner
from wfst_asr.lattice.result import Result
from wfst_asr.parallel import thread_map
from wfst_asr.progress import progress
from wfst_asr.search.passes import Passes

LONG_SECONDS = 45.0
"""A recording of up to this length is one utterance."""
_CHAPTER_SECONDS = 100
_PAUSE, _GRAMMAR_PAUSE = 1.5, 0.6


def _chapters(pieces: Iterable[Piece], size: int) -> Iterator[list[Piece]]:
    """Of ``size`` samples or more. The last takes what is too little for another."""
    held: list[Piece] = []
    for piece in pieces:
        held.append(piece)
        ends = np.cumsum([len(each.samples) for each in held])
        if ends[-1] > 1.7 * size:
            count = 1 + ends.searchsorted(size)
            yield held[:count]
            held = held[count:]
    yield held


def _decode_chapter(passes: Passes, pieces: list[Piece]) -> list[tuple[int, Result, Hypothesis]]:
    pipeline = passes.model.pipeline
    shift = round(pipeline.frame_shift * pipeline.sample_rate)
    cepstra = [pipeline.cepstra(piece.samples) for piece in pieces]
    statistics = sum(map(pipeline.statistics, cepstra))
    features = [pipeline.features(each, statistics) for each in cepstra]  # type: ignore[arg-type]
    (speaker, lattices), results = passes.adapt(features), []
    for piece, vectors, lattice in zip(pieces, features, lattices, strict=True):
        result = (
            passes.decode("", vectors, speaker, lattice) if len(vectors) else passes.nothing("", 0)
        )
        result = replace(result, start=piece.start / pipeline.sample_rate)
        results.append((piece.start // shift, result, result.hypothesis(confidences=True)))
    return results


def decode_long(
    passes: Passes, name: str, blocks: Iterable[np.ndarray], seconds: float, jobs: int | None
) -> Result:
    """``seconds`` is what the recording is thought to last, and only the progress bar uses it."""
    model, rate = passes.model, passes.model.pipeline.sample_rate
    shift = round(model.pipeline.frame_shift * rate)
    pieces = cut_at_pauses(blocks, rate, shift, _GRAMMAR_PAUSE if passes.graph.rules else _PAUSE)
    chapters = _chapters(pieces, _CHAPTER_SECONDS * rate)
    decoded = thread_map(partial(_decode_chapter, passes), chapters, jobs, backlog=1)
    words, tags, rules, start, rejected = list[Span](), list[str](), set(), 0, False
    with closing(Joiner(passes.blank, model.phones.optional_silence)) as joiner:
        for chapter in progress(decoded, name, int(seconds / (1.1 * _CHAPTER_SECONDS))):
            for start, result, hypothesis in chapter:
                if result.lattice.frames[-1]:
                    joiner.add(result.lattice, start)
                words += hypothesis.words
                tags += hypothesis.tags
                rules |= {hypothesis.rule} - {None}
                rejected |= hypothesis.rejected
        lattice = joiner.finish(start)
    whole = Hypothesis(
        tuple(words),
        duration=lattice.duration,
        rejected=rejected and not words,
        rule=rules.pop() if len(rules) == 1 else None,
        tags=tuple(tags),
    )
    return Result(name, lattice, settled=whole)
