"""From the search's raw lattice, which has a link for each frame, to a word lattice."""

import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wfst_asr._kernels.disambiguate import disambiguate
from wfst_asr._kernels.paths import shortest_path
from wfst_asr._kernels.word_align import align_words, spell_out
from wfst_asr.errors import MismatchError
from wfst_asr.lattice.speller import Speller
from wfst_asr.lattice.symbols import Symbols

# A lattice that needs more work than this, which is many times the usual, gets a narrower beam.
_STEPS_PER_FRAME = 10_000
_MIN_STEPS = 2_000_000
WIDEST_BEAM = 1e9

log = logging.getLogger(__name__)


class RawLattice(NamedTuple):
    """A link for each frame or epsilon of the paths that were kept (csrc/links.pxi)."""

    links: np.ndarray
    complete: bool
    num_frames: int

    def best_links(self, acoustic_scale: float) -> np.ndarray:
        links = self.links
        costs = links["graph_cost"] + acoustic_scale * links["acoustic_cost"].astype(np.float64)
        return links[shortest_path(links["source"], links["target"], costs)]


def narrowing_beams(beam: float) -> Iterator[float]:
    """The beams to try in turn while a lattice comes out too large. The last is 0."""
    while beam:
        yield beam
        beam = min(0.7 * beam, 20) if beam > 0.5 else 0
    yield 0


def determinize_raw_lattice(
    raw: RawLattice,
    symbols: Symbols,
    speller: Speller,
    start_cost: float,
    acoustic_scale: float,
    beam: float = WIDEST_BEAM,
    *,
    times: np.ndarray | None = None,
    relabel: Callable[[np.ndarray, np.ndarray], None] | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The arcs, frames and runs of the word lattice. L charged ``start_cost`` before any word.

    Where frames were merged, ``times`` has the true start of each, and then the end. ``relabel``
    may change the words of the arcs, given their trail, before equal sentences are merged.
    """
    links, complete, num_frames = raw
    limit = min(_MIN_STEPS + _STEPS_PER_FRAME * num_frames, 1 << 28)
    for used in narrowing_beams(beam):
        aligned = align_words(
            links, complete, symbols.ended_phones, speller, acoustic_scale, used, limit
        )
        if aligned is not None:
            arcs, frames, trail = aligned
            if not len(arcs):
                raise MismatchError("the graph's words do not fit the phones of its best path")
            if relabel:
                relabel(arcs, trail)
            # Unpruned, equal subsets meet again sooner: the result is both smaller and richer.
            result = disambiguate(
                arcs, len(frames), acoustic_scale, WIDEST_BEAM, limit // 8
            ) or disambiguate(arcs, len(frames), acoustic_scale, used, limit)
            if result is not None:
                break
    else:
        raise MismatchError("the graph has too many paths of exactly equal cost")
    if not len(result[0]):
        raise MismatchError("the costs of the model or the graph are too large to add up")
    if used < beam:
        log.warning("a lattice was too large at a lattice beam of %g, and has %.2g", beam, used)
    arcs, frames = result[0], frames[result[1]]
    if times is not None:
        frames, trail[:, 2] = times[frames], times[trail[:, 2]]
    first = arcs[: np.searchsorted(arcs["source"], 1)]
    first["lexical_cost"] += start_cost
    first["lm_cost"] -= start_cost
    transitions = symbols.transitions
    entry_costs = transitions.choice_costs + transitions.leaving_costs
    return arcs, frames, spell_out(arcs, frames, trail, entry_costs, transitions.loop_costs)
