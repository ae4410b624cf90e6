"""Viterbi training. Each pass is a map over shards of the corpus, followed by a sum."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Any, TypeVar

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.errors import WfstAsrError
from wfst_asr.fst.flat import Fst
from wfst_asr.parallel import thread_map
from wfst_asr.train.alignment import Alignment, viterbi_alignment
from wfst_asr.train.statistics import Statistics
from wfst_asr.train.training_set import Example, TrainingSet
from wfst_asr.train.update import split_gaussians, update_gmms, update_transitions

log = logging.getLogger(__name__)

Total = TypeVar("Total")
Aligned = Iterator[tuple[np.ndarray, Alignment]]

# Shards depend on the corpus alone, so sums come out the same for any number of threads.
_SHARD_FRAMES = 250_000
_MIN_SHARDS = 4


@dataclass(frozen=True)
class Schedule:
    name: str
    passes: int
    realign: Collection[int]
    """The passes, counted from 1, that start with a new alignment."""
    gaussians: int
    growing: int
    """The pass by which the Gaussians have reached their number."""


class Trainer:
    """Holds the current model, and the alignment of each example that has one."""

    def __init__(self, data: TrainingSet, model: Model, jobs: int | None) -> None:
        self.data, self.model, self.jobs = data, model, jobs
        self.examples: Sequence[Example] = data.examples
        self.alignments: dict[str, Alignment | None] = {}
        self.history: list[dict[str, Any]] = []
        self._graphs: dict[str, Fst] = {}

    def total(self, gather: Callable[[Aligned], Total], realign: bool = False) -> Total:
        """The sum of ``gather`` over the shards."""
        frames = sum(len(example.features) for example in self.examples)
        count = max(_MIN_SHARDS, 2 * round(frames / _SHARD_FRAMES / 2))
        shards = [self.examples[first::count] for first in range(count)]
        _ = self.model.gmms.scorer  # made once, before the threads ask for it
        parts = thread_map(lambda shard: gather(self._aligned(shard, realign)), shards, self.jobs)
        total = reduce(iadd, parts)
        if not any(self.alignments.values()):
            raise WfstAsrError("no utterance can be aligned with its transcript")
        return total

    def _aligned(self, shard: Sequence[Example], realign: bool) -> Aligned:
        for example in shard:
            if realign:
                if example.id not in self._graphs:
                    self._graphs[example.id] = self.data.transcripts.compose(self.model, example.id)
                graph = self._graphs[example.id]
                self.alignments[example.id] = viterbi_alignment(self.model, graph, example.features)
            if alignment := self.alignments.get(example.id):
                yield example.features, alignment

    def change_tree(self, model: Model) -> None:
        """Carry the alignments over to a model with other pdfs."""
        for name, alignment in self.alignments.items():
            self.alignments[name] = alignment and alignment.converted(self.model, model)
        self.model = model
        self._graphs.clear()

    def run(self, schedule: Schedule) -> None:
        for number in range(1, schedule.passes + 1):
            statistics = self.total(
                lambda aligned: Statistics.gather(self.model, aligned), number in schedule.realign
            )
            self._report(schedule, number, statistics)
            model = self.model
            gmms, occupancies = update_gmms(model.gmms, statistics.gaussians)
            if number <= schedule.growing:
                added = (schedule.gaussians - gmms.num_pdfs) * number // schedule.growing
                gmms = split_gaussians(gmms, occupancies, gmms.num_pdfs + added, seed=number)
            transitions = update_transitions(
                model.transitions, statistics.departures, statistics.durations
            )
            self.model = replace(model, gmms=gmms, transitions=transitions)

    def _report(self, schedule: Schedule, number: int, statistics: Statistics) -> None:
        likelihood = statistics.log_likelihood / statistics.num_frames
        size = self.model.gmms.num_gaussians
        self.history.append(
            {"stage": schedule.name, "gaussians": size, "log_likelihood": round(likelihood, 4)}
        )
        failed = sum(not self.alignments.get(example.id) for example in self.examples)
        log.info(
            "%s pass %d/%d: log-likelihood %.3f a frame, %d Gaussians%s%s",
            schedule.name,
            number,
            schedule.passes,
            likelihood,
            size,
            ", realigned" * (number in schedule.realign),
            f", {failed} utterances unaligned" * (failed > 0),
        )
