"""Which HMM state each frame of a training utterance belongs to."""

from typing import NamedTuple

import numpy as np

from wfst_asr.acoustic.gmm import Occupancy
from wfst_asr.acoustic.hmm import EXIT
from wfst_asr.acoustic.model import Model
from wfst_asr.arrays import offsets_of, row_numbers
from wfst_asr.fst.flat import Fst
from wfst_asr.graph.packed import PackedFst
from wfst_asr.lattice.determinize import RawLattice
from wfst_asr.search.forced import ALIGNMENT_SCALE, force_alignment


class Alignment(NamedTuple):
    """The transitions taken, and the frames spent in the state that each one leaves."""

    transitions: np.ndarray
    frames: np.ndarray

    def occupancy(self, model: Model) -> Occupancy:
        pdfs = model.transitions.table["pdf"][self.transitions]
        return Occupancy.of_path(np.repeat(pdfs, self.frames))

    def windows(self, model: Model, width: int, center: int) -> np.ndarray:
        """The window of marked phones around each transition."""
        rows = model.transitions.table[self.transitions]
        ends = rows["next_state"] == EXIT
        phones = np.pad(rows["phone"][ends], (center, width - 1 - center))
        return phones[(np.cumsum(ends) - ends)[:, None] + np.arange(width)]

    def converted(self, old: Model, new: Model) -> "Alignment":
        """The same states in a model with another tree."""
        rows = old.transitions.table[self.transitions]
        pdfs = new.tree.pdfs(self.windows(old, new.tree.width, new.tree.center))
        pdfs = pdfs[np.arange(len(rows)), rows["state"]]
        transitions = new.transitions.find(rows["phone"], rows["state"], pdfs, rows["next_state"])
        return Alignment(transitions, self.frames)


def equal_alignment(model: Model, phones: np.ndarray, num_frames: int) -> Alignment | None:
    """Share the frames evenly among the states of a monophone model, with silence at both ends."""
    for sequence in (np.pad(phones, 1, constant_values=model.phones.optional_silence), phones):
        pdfs = model.tree.pdfs(sequence[:, None])
        sizes = (pdfs >= 0).sum(axis=1)
        offsets = offsets_of(sizes)
        if offsets[-1] <= num_frames:
            rows = row_numbers(offsets)
            states = np.arange(offsets[-1]) - offsets[rows]
            after = np.where(states + 1 == sizes[rows], EXIT, states + 1)
            return Alignment(
                model.transitions.find(sequence[rows], states, pdfs[rows, states], after),
                np.diff(np.arange(len(rows) + 1) * num_frames // len(rows)),
            )
    return None


def search_transcript(
    model: Model, graph: Fst, features: np.ndarray, lattice_beam: float = 0
) -> RawLattice | None:
    """The best paths through a transcript's graph, which has no transition costs yet."""
    transitions = model.transitions
    fst = PackedFst.from_fst(
        graph, transitions, transitions.choice_costs + transitions.leaving_costs
    )
    return force_alignment(fst, features, model.emissions.scorer.select(fst.pdfs), lattice_beam)


def viterbi_alignment(model: Model, graph: Fst, features: np.ndarray) -> Alignment | None:
    raw = search_transcript(model, graph, features)
    if raw is None:
        return None
    steps = raw.best_links(ALIGNMENT_SCALE)["transition"]
    steps = steps[steps != 0]
    starts = np.flatnonzero(steps > 0)
    return Alignment(steps[starts], np.diff(starts, append=len(steps)))
