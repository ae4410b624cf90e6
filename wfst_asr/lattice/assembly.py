"""A lattice from another program's word graph, whose states come in any order."""

import logging
from collections.abc import Sequence
from functools import cache

import numpy as np

from wfst_asr._kernels.disambiguate import disambiguate
from wfst_asr._kernels.kaldi_lattice import topological_ranks
from wfst_asr._kernels.word_align import RUN, WORD_ARC
from wfst_asr.acoustic.hmm import TRANSITION, Transitions
from wfst_asr.lattice.determinize import WIDEST_BEAM, narrowing_beams
from wfst_asr.lattice.pruning import connect
from wfst_asr.lattice.symbols import Symbols
from wfst_asr.storage import require

MAX_COST = 1e9
MAX_FRAME = 2**30
_STEPS_PER_ARC, _MIN_STEPS = 20, 2_000_000

log = logging.getLogger(__name__)


@cache
def _no_transitions() -> Transitions:
    return Transitions(np.array([(0, 0, 0, 0, 1, 0)], TRANSITION))


def word_symbols(words: Sequence[str]) -> Symbols:
    """For lattices that have no alignments."""
    return Symbols(words, [], _no_transitions(), "")


def assemble(
    table: np.ndarray, frames: np.ndarray, start: int, end: int, acoustic_scale: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arcs, frames and runs, with each word sequence once. Raises ValueError for a fault.

    ``table`` has a row of source, target, word, and acoustic, LM and lexical cost for each arc.
    """
    require((np.abs(table[:, 3:]) < MAX_COST).all(), f"a cost is not a number within ±{MAX_COST:g}")
    require(((frames >= 0) & (frames < MAX_FRAME)).all(), "a time is out of range")
    # A new first and last state: nothing else can be before or after them.
    size = len(frames) + 2
    table = np.vstack([table, [-1, start, 0, 0, 0, 0], [end, size - 2, 0, 0, 0, 0]])
    frames = np.concatenate([[0], frames, [frames[end]]]).astype(np.int32)
    arcs = np.zeros(len(table), WORD_ARC)
    for name, column in zip(arcs.dtype.names or (), table.T, strict=False):
        arcs[name] = column
    ranks = topological_ranks(arcs["source"] + 1, arcs["target"] + 1, size)
    require(ranks is not None, "it has a cycle")
    assert ranks is not None
    ranks[[0, -1]] = -1, size
    order = np.argsort(ranks)
    ranks[order] = np.arange(size)
    arcs["source"], arcs["target"] = ranks[arcs["source"] + 1], ranks[arcs["target"] + 1]
    arcs, frames = connect(arcs[np.argsort(arcs["source"], stable=True)], frames[order])
    require(len(arcs), "no path leads from its start to its end")
    require((frames[arcs["source"]] <= frames[arcs["target"]]).all(), "an arc goes back in time")
    if len(arcs) > 2:  # the new states go again, unless they add a leading silence
        arcs, frames = arcs[:-1], frames[:-1]
    if frames[1] == 0:
        arcs, frames = arcs[1:], frames[1:]
        arcs["source"] -= 1
        arcs["target"] -= 1

    limit = _MIN_STEPS + _STEPS_PER_ARC * len(arcs)
    for beam in narrowing_beams(WIDEST_BEAM):
        if result := disambiguate(arcs, len(frames), acoustic_scale, beam, limit):
            break
    require(result and len(result[0]), "it has too many paths of equal cost")
    assert result
    if beam < WIDEST_BEAM:
        log.warning("a lattice was too large to take whole, and is pruned at a beam of %.2g", beam)
    return result[0], frames[result[1]], np.zeros(0, RUN)
