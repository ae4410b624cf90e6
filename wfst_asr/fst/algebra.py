"""The operations that optimise a graph, by the toolkit's kernels or by OpenFst.

The two give equivalent graphs. The kernels are the default: they never store a composition, which
saves most of the time and memory (docs/performance.md).
"""

from collections.abc import Callable
from typing import NamedTuple

from wfst_asr._kernels import determinize, epsilons, minimize
from wfst_asr.fst import openfst
from wfst_asr.fst.flat import Fst

# Determinization is stopped once its subsets hold this many elements for each arc of its inputs.
# An n-gram model needs about five.
_GROWTH_LIMIT = 100
_MIN_ELEMENTS, _MAX_ELEMENTS = 10_000_000, 500_000_000


class Engine(NamedTuple):
    determinize_composition: Callable[[Fst, Fst], Fst]
    minimize: Callable[[Fst], Fst]


def _limit(left: Fst, right: Fst) -> int:
    return min(_MIN_ELEMENTS + _GROWTH_LIMIT * (len(left.arcs) + len(right.arcs)), _MAX_ELEMENTS)


def determinize_composition(left: Fst, right: Fst) -> Fst:
    return Fst(*determinize.determinize_composition(left, right, _limit(left, right)))


def _by_openfst(left: Fst, right: Fst) -> Fst:
    return openfst.determinize_composition(left, right, _limit(left, right))


ENGINES = {
    "native": Engine(determinize_composition, lambda fst: Fst(*minimize.minimize(fst))),
    "openfst": Engine(_by_openfst, openfst.minimize),
}


def remove_auxiliary(fst: Fst, first_auxiliary: int) -> Fst:
    """Turn the disambiguation symbols into epsilons, in place, and remove those that go cheaply."""
    fst.arcs["ilabel"][fst.arcs["ilabel"] >= first_auxiliary] = 0
    return Fst(*epsilons.remove_local_epsilons(fst))
