"""How large a lattice may be, and what the kernels rely on in one that came from a file."""

import numpy as np

from wfst_asr.errors import LimitError
from wfst_asr.lattice.base import BaseLattice, check_scale
from wfst_asr.storage import require, within

MAX_ARCS = 50_000_000
MAX_FRAME = 2**30


def check_size(size: int, counted: str = "arcs") -> None:
    if size > MAX_ARCS:
        raise LimitError(
            f"a lattice of {size:,} {counted} is over the limit of {MAX_ARCS:,}; "
            "prune it, or cut its recording into pieces"
        )


def arc_lengths(lattice: BaseLattice) -> np.ndarray:
    """Each arc's frames, for work that takes an item for every one of them."""
    lengths = lattice.frames[lattice.arcs["target"]] - lattice.frames[lattice.arcs["source"]]
    check_size(int(lengths.sum()), "frames along its arcs")
    return lengths


def check_lattice(lattice: BaseLattice) -> None:
    """Raise ValueError unless it is what ``BaseLattice`` describes."""
    arcs, frames, runs, symbols = lattice.arcs, lattice.frames, lattice.runs, lattice.symbols
    sources, targets, size = arcs["source"], arcs["target"], len(frames)
    check_size(len(arcs))
    check_scale(lattice.acoustic_scale)
    require(
        len(arcs)
        and sources[0] == 0
        and sources[-1] == size - 2
        and within(np.diff(sources), 0, 2)
        and within(targets, 1, size)
        and (sources < targets).all()
        and np.bincount(targets, minlength=size)[1:].all(),
        "its states are out of order, or lie on no path",
    )
    lengths = frames[targets] - frames[sources]
    require(
        frames[0] == 0
        and within(frames, 0, MAX_FRAME)
        and lengths.min() >= 0
        and 1e-6 <= lattice.frame_shift <= 1e3,
        "its times are out of order or out of range",
    )
    require(
        within(arcs["word"], 0, len(symbols.words))
        and abs(lattice.word_penalty) <= 1e6
        and within(np.abs(lattice.costs()), 0, 10**30),
        "it has a word or a cost that is out of range",
    )
    firsts = arcs["first_run"].astype(np.int64)
    ends, before = firsts + arcs["num_runs"], np.append(0, np.cumsum(runs["frames"]))
    require(
        ((firsts >= 0) & (firsts <= ends) & (ends <= len(runs))).all()
        and within(runs["transition"], 1, len(symbols.transitions))
        and within(runs["frames"], 1, MAX_FRAME)
        and (not symbols.phones or (before[ends] - before[firsts] == lengths).all()),
        "its alignments do not fit its times",
    )
