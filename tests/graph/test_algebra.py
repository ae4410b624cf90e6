import numpy as np
import pytest
import pywrapfst
from oracles import assert_equivalent, compose, translations

from wfst_asr.fst.algebra import ENGINES, remove_auxiliary
from wfst_asr.fst.flat import Arcs, Fst
from wfst_asr.fst.openfst import to_openfst

NATIVE = ENGINES["native"]
SEEDS = range(25)


def random_acyclic(rng, size=7, lowest=1):
    """Every state is on a path, and many sequences have several."""
    sources = np.repeat(np.arange(size - 1), 3)
    targets = np.minimum(sources + np.tile([1, 1, 2], size - 1), size - 1)
    labels = rng.integers(lowest, 4, len(sources))
    finals = np.where(rng.random(size) < 0.3, rng.uniform(0, 2, size), np.inf)
    finals[-1] = 0.5
    arcs = Arcs(sources, labels, labels, rng.uniform(-1, 3, len(sources)), targets)
    return Fst.from_arcs([arcs], finals)


def random_deterministic(rng, size=8, copies=4):
    """Cyclic, with each state repeated, so that there is much to merge."""
    sources, labels = np.divmod(np.arange(2 * size * copies), 2)
    outputs, costs = rng.integers(0, 2, (2, size, 2))[:, sources % size, labels]
    onward = np.column_stack([np.roll(np.arange(size), -1), rng.integers(0, size, size)])
    targets = onward[sources % size, labels] + size * rng.integers(0, copies, len(sources))
    finals = np.tile([0.25, *rng.choice([0.5, np.inf], size - 1)], copies)
    finals[size * rng.integers(copies)] = 1
    return Fst.from_arcs([Arcs(sources, labels + 1, outputs, costs / 2, targets)], finals)


@pytest.mark.parametrize("seed", SEEDS)
def test_determinizing_sums_paths_as_openfst_does(seed):
    rng = np.random.default_rng(seed)
    left, right = random_acyclic(rng), random_acyclic(rng)
    right = Fst.from_arcs([right.all_arcs(), Arcs(6, [1, 2, 3], [1, 2, 3], 1, 6)], right.finals)
    left = Fst.from_arcs([left.all_arcs(), Arcs(0, [1, 2, 3], [1, 2, 3], 1, 1)], left.finals)
    logs = [to_openfst(fst, arc_type="log") for fst in (left, right)]
    expected = pywrapfst.arcmap(pywrapfst.determinize(compose(*logs)), map_type="to_std")
    found = to_openfst(NATIVE.determinize_composition(left, right))
    assert found.properties(pywrapfst.I_DETERMINISTIC, True) == pywrapfst.I_DETERMINISTIC
    assert_equivalent(found, expected, 1 / 1024, 20)


@pytest.mark.parametrize("seed", SEEDS)
def test_determinizing_makes_as_many_states_as_openfst(seed):
    # In a tree no two prefixes reach the same set of states, so rounding cannot matter.
    rng = np.random.default_rng(seed)
    targets, labels = np.arange(1, 121), rng.integers(1, 4, 120)
    tree = Fst.from_arcs(
        [Arcs((targets - 1) // 3, labels, labels, rng.random(120), targets)], rng.random(121)
    )
    identity = Fst.from_arcs([Arcs(0, [1, 2, 3], [1, 2, 3], 0, 0)], [0])
    expected = pywrapfst.determinize(to_openfst(tree, arc_type="log"))
    assert NATIVE.determinize_composition(tree, identity).num_states == expected.num_states()


def test_output_that_is_still_owed_at_the_end_is_written_on_epsilon_arcs():
    left = Fst.from_arcs(
        [Arcs([0, 1, 0, 3, 4], [1, 2, 1, 2, 3], [1, 2, 3, 0, 0], 0.5, [1, 2, 3, 4, 5])],
        [np.inf, np.inf, 0, np.inf, np.inf, 0],
    )
    identity = Fst.from_arcs([Arcs(0, [1, 2, 3], [1, 2, 3], 0, 0)], [0])
    found = to_openfst(NATIVE.determinize_composition(left, identity))
    assert translations(found, [1, 2]) == pytest.approx({(1, 2): 1.0}, abs=0.01)
    assert translations(found, [1, 2, 3]) == pytest.approx({(3,): 1.5}, abs=0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_minimizing_leaves_as_many_states_as_openfst(seed):
    fst = random_deterministic(np.random.default_rng(seed))
    mapper = pywrapfst.EncodeMapper("standard", encode_labels=True, encode_weights=True)
    expected = to_openfst(fst).connect().encode(mapper).minimize().decode(mapper)
    found = to_openfst(NATIVE.minimize(fst)).connect()
    assert found.num_states() == expected.num_states()
    assert_equivalent(found, to_openfst(fst), 1e-5, 20)


@pytest.mark.parametrize("seed", range(60))
def test_removing_auxiliary_symbols_keeps_every_translation(seed):
    rng = np.random.default_rng(seed)
    fst = random_deterministic(rng, copies=1) if seed % 2 else random_acyclic(rng, 9)
    arcs = fst.all_arcs(rng.random(len(fst.arcs)) < (1 if seed % 2 else 0.75))
    is_auxiliary = (arcs.next > arcs.source) & (rng.random(len(arcs.next)) < 0.6)
    arcs = arcs._replace(olabel=rng.choice([0, 0, 1, 2], len(arcs.next)))
    finals = np.append(2, fst.finals[1:])
    marked, plain = (
        Fst.from_arcs([arcs._replace(ilabel=np.where(is_auxiliary, label, arcs.ilabel))], finals)
        for label in (9, 0)
    )
    found = to_openfst(remove_auxiliary(marked, 9)).connect()
    assert sum(map(found.num_arcs, found.states())) <= len(plain.arcs)
    assert_equivalent(found, to_openfst(plain), 1e-5, 20)
