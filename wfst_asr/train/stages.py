"""The stages that recipes are made of. Model sizes follow the amount of speech."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from wfst_asr.acoustic.hmm import SILENCE, SPEECH, Topology, Transitions
from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.phones import PhoneSet, Position, base_of, mark
from wfst_asr.acoustic.tree import Tree
from wfst_asr.data.lexicon import Lexicon
from wfst_asr.train.alignment import equal_alignment
from wfst_asr.train.trainer import Schedule, Trainer
from wfst_asr.train.training_set import TrainingSet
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


def flat_model(data: TrainingSet, phones: PhoneSet, lexicon: Lexicon) -> Model:
    """Monophones that are all alike."""
    tree, size = Tree.context_free(_phone_states(phones)), data.pipeline.dimension
    transitions = Transitions.from_topologies(tree, _topologies(phones))
    gmms = broad_gmms(tree.num_pdfs, np.zeros(size), np.ones(size))
    return Model(data.pipeline, phones, tree, transitions, gmms, lambda: lexicon, 1 / 10)


def _frames(trainer: Trainer) -> int:
    return sum(len(example.features) for example in trainer.examples)


def flat_start(trainer: Trainer) -> None:
    """Train small monophones, starting from an even alignment."""
    shortest = sorted(trainer.data.examples, key=lambda example: len(example.features))
    sizes = np.cumsum([len(example.features) for example in shortest])
    trainer.examples = shortest[: 1 + np.searchsorted(sizes, _FLAT_START_FRAMES)]
    for example in trainer.examples:
        trainer.alignments[example.id] = equal_alignment(
            trainer.model, example.phones, len(example.features)
        )
    gaussians = min(1000, trainer.model.gmms.num_pdfs + _frames(trainer) // 150)
    realign = {*range(2, 11), 12, 14, 16, 18, 21, 24}
    trainer.run(Schedule("mono", 24, realign, gaussians, growing=20))
    trainer.examples = trainer.data.examples


def monophones(trainer: Trainer) -> None:
    """Grow the monophones on the whole corpus, when they are the end product."""
    gaussians = trainer.model.gmms.num_gaussians + min(4000, _frames(trainer) // 400)
    trainer.run(Schedule("mono, all speech", 14, {1, 5, 9, 12}, gaussians, growing=10))


def triphones(trainer: Trainer) -> None:
    """Tie the states of cross-word triphones by a new tree, and train them."""
    model, frames = trainer.model, _frames(trainer)
    statistics = trainer.total(
        lambda aligned: ContextStatistics.gather(model, aligned, width=3, center=1), realign=True
    )
    roots = _phone_states(model.phones)
    leaves = roots.max() + 1 + min(int(0.075 * frames**0.7), 6000)
    tree = grow_tree(statistics, model.phones, roots, 1, leaves)
    size = model.gmms.dimension
    trainer.change_tree(
        replace(
            model,
            tree=tree,
            transitions=Transitions.from_topologies(tree, _topologies(model.phones)),
            gmms=broad_gmms(tree.num_pdfs, np.zeros(size), np.ones(size)),
            acoustic_scale=1 / 14,
        )
    )
    gaussians = tree.num_pdfs + min(frames // 110, int(13 * frames**0.5), 100_000)
    trainer.run(Schedule("tri", 26, {6, 13, 20}, gaussians, growing=18))
