"""Maximum-likelihood re-estimation: a stage's passes, and what happens between them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.acoustic.emissions import Emissions
from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.streams import Densities, Streams
from wfst_asr.errors import WfstAsrError
from wfst_asr.train.baum_welch import gather_all_paths
from wfst_asr.train.shard import ShardView
from wfst_asr.train.statistics import Statistics, trainable
from wfst_asr.train.trainer import Trainer
from wfst_asr.train.update import (
    phone_states_of,
    split_gaussians,
    update_gmms,
    update_shared,
    update_transitions,
)


@dataclass(frozen=True)
class Schedule:
    """Passes are counted from 1."""

    name: str
    passes: int
    realign: Collection[int] = ()
    gaussians: int = 0
    growing: int = 0
    """The pass by which the Gaussians have reached their number."""
    interlude: Callable[[Trainer], Model | None] | None = None
    interludes: Collection[int] = ()
    """The passes after which it runs."""
    baum_welch: bool = False


def gather(view: ShardView, adapted: bool = True) -> Statistics:
    return Statistics.gather(view.model, view.aligned(adapted))


def report_pass(
    trainer: Trainer, stage: str, progress: str, statistics: Statistics, note: str = ""
) -> None:
    """Show a pass's likelihood, or stop if it had nothing to learn from."""
    if not statistics.utterances:
        raise WfstAsrError("no utterance can be aligned with its transcript")
    likelihood = statistics.log_likelihood / statistics.num_frames
    trainer.report(stage, progress, "log-likelihood", likelihood, note)


def _one_pass(trainer: Trainer, schedule: Schedule, number: int) -> Model:
    model, realign = trainer.model, number in schedule.realign
    statistics = trainer.total(gather_all_paths if schedule.baum_welch else gather, realign=realign)
    failed = np.sum(trainer.data.all_lengths <= trainer.longest) - statistics.utterances
    note = ", realigned" * realign + f", {failed} utterances unaligned" * bool(failed)
    report_pass(trainer, schedule.name, f"{number}/{schedule.passes}", statistics, note)
    old, parents = trainable(model), phone_states_of(model.transitions, model.tree.num_pdfs)

    def updated(densities: Densities, sums: np.ndarray) -> Densities:
        if not isinstance(densities, Gmms):
            return update_shared(densities, sums, parents)
        gmms, occupancies = update_gmms(densities, sums)
        if number > schedule.growing:
            return gmms
        added = (schedule.gaussians - gmms.num_pdfs) * number // schedule.growing
        return split_gaussians(gmms, occupancies, gmms.num_pdfs + added, seed=number)

    emissions: Emissions
    if isinstance(old, Streams):
        emissions = replace(old, densities=tuple(map(updated, old.densities, statistics.gaussians)))
    else:
        emissions = updated(old, statistics.gaussians)
    transitions = update_transitions(model.transitions, statistics.departures, statistics.durations)
    return replace(model, emissions=emissions, transitions=transitions)


def run_passes(trainer: Trainer, schedule: Schedule) -> None:
    for number in range(1, schedule.passes + 1):
        trainer.step(_one_pass, schedule, number)
        if schedule.interlude and number in schedule.interludes:
            trainer.step(schedule.interlude)
