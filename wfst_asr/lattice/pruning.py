"""Smaller lattices."""

from dataclasses import replace

import numpy as np

from wfst_asr._kernels.paths import distances
from wfst_asr.arrays import offsets_of, ranges
from wfst_asr.lattice.base import AnyLattice, check_beam

# Arcs of one path may differ by this much in what is summed for them.
_ROUNDING = 1e-7


def connect(arcs: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The arcs and frames that are on some path from the first state to the last."""
    reach = distances(arcs["source"], arcs["target"], np.zeros(len(arcs)), len(frames), False)
    live = np.isfinite(reach).all(axis=0)
    arcs, numbers = arcs[live[arcs["source"]] & live[arcs["target"]]], np.cumsum(live) - 1
    arcs["source"], arcs["target"] = numbers[arcs["source"]], numbers[arcs["target"]]
    return arcs, frames[live]


def prune(lattice: AnyLattice, beam: float) -> AnyLattice:
    check_beam(beam)
    costs = lattice.costs()
    kept = lattice.excess(costs) <= beam + _ROUNDING
    kept[lattice.best_arcs(costs)] = True
    arcs, frames = connect(lattice.arcs[kept], lattice.frames)
    # Arcs share alignments, and an arc with no frames may point to the start of another's.
    keys = arcs["first_run"].astype(np.int64) << 32 | arcs["num_runs"]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    starts, lengths = arcs["first_run"][firsts], arcs["num_runs"][firsts]
    arcs["first_run"] = offsets_of(lengths)[places]
    return replace(lattice, arcs=arcs, frames=frames, runs=lattice.runs[ranges(starts, lengths)])
