"""The stages that recipes are made of. Model sizes follow the amount of speech."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from wfst_asr.acoustic.hmm import SILENCE, SPEECH, Topology, Transitions
from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.phones import PhoneSet, Position, base_of, mark
from wfst_asr.acoustic.tree import Tree
from wfst_asr.features.pipeline import FeaturePipeline
from wfst_asr.train.alignment import equal_alignment
from wfst_asr.train.passes import Schedule, run_passes
from wfst_asr.train.projections import estimate_lda, update_mllt
from wfst_asr.train.shard import ShardView
from wfst_asr.train.speakers import update_speakers
from wfst_asr.train.trainer import Trainer, no_lexicon
from wfst_asr.train.tying import ContextStatistics, grow_tree
from wfst_asr.train.update import broad_gmms

_FLAT_START_FRAMES = 300_000  # of the shortest utterances, whose even alignment is least wrong


def _topologies(phones: PhoneSet) -> dict[int, Topology]:
    topologies = {phones.optional_silence: SILENCE}
    for base in range(len(phones.names)):
        for position in set(Position) - {Position.OUTSIDE}:
            is_speech = base not in (phones.silence, phones.unknown)
            topologies[mark(base, position)] = SPEECH if is_speech else SILENCE
    return topologies


def _phone_states(phones: PhoneSet) -> np.ndarray:
    """A number for each state of each base phone, by (marked phone, state); -1 for no state."""
    topologies = _topologies(phones)
    sizes = [len(topologies[mark(base, Position.SINGLE)]) for base in range(len(phones.names))]
    firsts = [0, *accumulate(sizes)]
    numbers = np.full((phones.num_marked, max(sizes)), -1, np.int32)
    for phone, topology in topologies.items():
        numbers[phone, : len(topology)] = firsts[base_of(phone)] + np.arange(len(topology))
    return numbers


def flat_model(pipeline: FeaturePipeline, phones: PhoneSet, tree: Tree | None = None) -> Model:
    """A model whose pdfs are all alike; with no tree, one of monophones."""
    tree, size = tree or Tree.context_free(_phone_states(phones)), pipeline.dimension
    transitions = Transitions.from_topologies(tree, _topologies(phones))
    gmms = broad_gmms(tree.num_pdfs, np.zeros(size), np.ones(size))
    return Model(pipeline, phones, tree, transitions, gmms, no_lexicon, 1 / 10)


def _align_evenly(view: ShardView) -> None:
    for utterance in view.utterances:
        phones, frames = view.shard.transcripts.first_phones(utterance.id), view.features(utterance)
        view.learned.alignments[utterance.id] = equal_alignment(view.model, phones, len(frames))


def _monophone_gaussians(trainer: Trainer) -> int:
    pdfs = _phone_states(trainer.model.phones).max() + 1
    return pdfs + min(870, trainer.data.frames // 150)


def flat_start(trainer: Trainer) -> None:
    """Train small monophones, starting from an even alignment."""
    lengths = trainer.data.all_lengths
    trainer.longest = int(lengths[: 1 + np.searchsorted(lengths.cumsum(), _FLAT_START_FRAMES)][-1])
    trainer.step(Trainer.each, _align_evenly)
    realign = {*range(2, 11), 12, 14, 16, 18, 21, 24}
    run_passes(trainer, Schedule("mono", 24, realign, _monophone_gaussians(trainer), growing=20))
    trainer.longest = math.inf


def monophones(trainer: Trainer) -> None:
    """Grow the monophones on the whole corpus, when they are the end product."""
    gaussians = _monophone_gaussians(trainer) + min(4000, trainer.data.frames // 400)
    run_passes(trainer, Schedule("mono, all speech", 14, {1, 5, 9, 12}, gaussians, growing=10))


def _gather_contexts(view: ShardView, width: int) -> ContextStatistics:
    return ContextStatistics.gather(view.model, view.aligned(), width, width // 2)


def _convert(view: ShardView, new: Model) -> None:
    for utterance, alignment in view.alignments():
        view.learned.alignments[utterance.id] = alignment.converted(view.model, new)


def _new_tree(trainer: Trainer, width: int, leaves: int, scale: float, realign: bool) -> Model:
    old = trainer.model
    statistics = ContextStatistics.total(trainer.map(_gather_contexts, width, realign=realign))
    tree = grow_tree(statistics, old.phones, _phone_states(old.phones), width // 2, leaves)
    new = replace(flat_model(old.pipeline, old.phones, tree), acoustic_scale=scale, warps=old.warps)
    trainer.each(_convert, new)
    return new


@dataclass(frozen=True)
class Size:
    """A stage that only prepares the next one's alignments is smaller and shorter."""

    is_last: bool
    width: int = 3


def _tied_stage(
    trainer: Trainer,
    name: str,
    size: Size,
    scale: float,
    interlude: Callable[[Trainer], Model | None] | None = None,
) -> None:
    """A new tree, and Gaussians from scratch. A stage with an interlude has just realigned."""
    frames, share = trainer.data.frames, 1 if size.is_last else 0.5
    leaves = _phone_states(trainer.model.phones).max() + 1
    leaves += int(math.sqrt(share) * min(0.075 * frames**0.7, 6000))
    gaussians = leaves + int(share * min(frames / 110, 13 * frames**0.5, 100_000))
    trainer.step(_new_tree, size.width, leaves, scale, interlude is None)
    if size.is_last:
        schedule = Schedule(name, 26, {6, 13, 20}, gaussians, 18, interlude, {2, 4, 7, 13})
    else:
        schedule = Schedule(name, 12, {6}, gaussians, 9, interlude, {2, 4, 7})
    run_passes(trainer, schedule)


def triphones(trainer: Trainer, size: Size) -> None:
    """Cross-word phones in context, on cepstra and their deltas."""
    _tied_stage(trainer, "tri", size, 1 / 14)


def _project(trainer: Trainer) -> Model:
    pipeline = estimate_lda(trainer)
    return flat_model(pipeline, trainer.model.phones, trainer.model.tree)


def discriminants(trainer: Trainer, size: Size) -> None:
    """The same on spliced frames, projected by LDA and turned by MLLT."""
    trainer.step(_project)
    _tied_stage(trainer, "lda", size, 1 / 16, update_mllt)


def speaker_adaptive(trainer: Trainer, size: Size) -> None:
    """The same again, with each speaker's features transformed to suit the model."""
    trainer.step(update_speakers, True)
    _tied_stage(trainer, "sat", size, 1 / 16, update_speakers)
