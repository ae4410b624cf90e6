"""Another acoustic model's costs along a lattice's alignments."""

from dataclasses import replace
from typing import Generic

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.emissions import Scorer
from wfst_asr.acoustic.gmm import Occupancy
from wfst_asr.acoustic.model import Model
from wfst_asr.arrays import offsets_of, ranges, row_numbers
from wfst_asr.data.audio import load_samples
from wfst_asr.errors import MismatchError, OptionError, StrPath
from wfst_asr.lattice.base import AnyLattice
from wfst_asr.lattice.soundness import arc_lengths


class LatticeFrames(Generic[AnyLattice]):
    """The (frame, pdf) pairs along a lattice's arcs. Arcs share most of them."""

    def __init__(self, lattice: AnyLattice) -> None:
        arcs, lengths = lattice.arcs, arc_lengths(lattice)
        runs = lattice.runs[ranges(arcs["first_run"], arcs["num_runs"])]
        starts = lattice.frames[arcs["source"]]
        self.lattice, self.owners = lattice, row_numbers(offsets_of(lengths))
        self.frames = ranges(starts, lengths)
        self.transitions = np.repeat(runs["transition"], runs["frames"])
        pdfs = lattice.symbols.transitions.table["pdf"][self.transitions]
        self.pairs, self._places = Occupancy.of_pairs(self.frames, pdfs)

    def by_arc(self, values: np.ndarray) -> np.ndarray:
        """Sum values that are given for each frame of each arc."""
        return np.bincount(self.owners, values, len(self.lattice.arcs))

    def acoustic_costs(self, scorer: Scorer, features: np.ndarray) -> np.ndarray:
        return -self.by_arc(scorer.pairs(features, self.pairs)[self._places])

    def rescored(self, scorer: Scorer, features: np.ndarray) -> AnyLattice:
        arcs = self.lattice.arcs.copy()
        arcs["acoustic_cost"] = self.acoustic_costs(scorer, features)
        return replace(self.lattice, arcs=arcs)

    def posteriors(self, costs: np.ndarray) -> np.ndarray:
        """The probability of each pair, given each arc's whole cost."""
        shares = np.exp(-self.lattice.excess(costs, summed=True))
        return np.bincount(self._places, shares[self.owners], len(self.pairs.frames))

    def costs_with(self, acoustic_costs: np.ndarray) -> np.ndarray:
        """Each arc's whole cost, with these acoustic costs in place of its own."""
        lattice = self.lattice
        change = acoustic_costs - lattice.arcs["acoustic_cost"]
        return lattice.costs() + lattice.acoustic_scale * change


def rescore_acoustics(lattice: AnyLattice, model: Model, features: np.ndarray) -> AnyLattice:
    lattice.require_alignments("acoustic rescoring")
    if not lattice.symbols.fit(model):
        raise MismatchError(f"{model.name} has another tree than the model that made the lattice")
    features, shape = np.asarray(features), (int(lattice.frames[-1]), model.emissions.dimension)
    if features.shape != shape:
        raise MismatchError(f"the lattice needs features of shape {shape}, not {features.shape}")
    if not np.isfinite(features).all():
        raise OptionError("the features hold NaN or infinity")
    if not len(features):
        return lattice
    return LatticeFrames(lattice).rescored(model.emissions.scorer, features)


def features_for(
    model: Model,
    audio: StrPath | ArrayLike | None,
    sample_rate: int | None,
    features: np.ndarray | None,
) -> np.ndarray:
    if audio is not None and features is None:
        return model.pipeline(load_samples(audio, sample_rate, model.pipeline.sample_rate))
    if audio is not None or features is None:
        raise OptionError("acoustic rescoring takes either the audio or its features")
    return features
