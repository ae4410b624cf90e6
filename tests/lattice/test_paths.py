from itertools import islice

import jiwer
import numpy as np
import pytest
from lattice_samples import all_paths, make_lattice, path_probabilities, random_lattice

from wfst_asr import OptionError, score

seeds = pytest.mark.parametrize("seed", range(20))


@seeds
def test_nbest_lists_every_path_in_order_of_cost(seed):
    lattice = random_lattice(seed)
    expected, found = all_paths(lattice), list(lattice.nbest())
    assert [each.text for each in found] == [path.text for path in expected]
    assert [each.cost for each in found] == pytest.approx([path.cost for path in expected])
    assert list(lattice.nbest(3)) == found[:3] and found[0] == lattice.best_path()


def test_nbest_is_lazy():
    rows = [(s, s + 1, w, (w - 1) * (s + 1), 0, 0) for s in range(200) for w in (1, 2)]
    first = islice(make_lattice(rows, range(201)).nbest(), 6)  # of 2 ** 200
    assert [each.cost for each in first] == [0, 1, 2, 3, 3, 4]


@seeds
def test_an_arcs_posterior_is_the_probability_of_the_paths_through_it(seed):
    lattice = random_lattice(seed)
    paths, expected = all_paths(lattice), np.zeros(len(lattice.arcs))
    for path, probability in zip(paths, path_probabilities(paths), strict=True):
        expected[list(path.arcs)] += probability
    np.testing.assert_allclose(lattice.posteriors(), expected, atol=1e-9)


@seeds
@pytest.mark.parametrize("beam", [0, 2.5])
def test_pruning_keeps_the_arcs_of_the_paths_within_the_beam_and_no_others(seed, beam):
    lattice = random_lattice(seed)
    paths, pruned = all_paths(lattice), lattice.prune(beam)
    kept = {arc for path in paths if path.cost <= paths[0].cost + beam for arc in path.arcs}
    assert len(pruned.arcs) == len(kept)
    assert [p[:2] for p in all_paths(pruned)] == [p[:2] for p in paths if kept >= set(p.arcs)]
    assert pruned.best_path() == lattice.best_path()


@seeds
def test_the_oracle_has_the_fewest_errors_of_any_path(seed):
    rng = np.random.default_rng(seed)
    lattice = random_lattice(seed, ["<eps>", "a", "B", "c", "<unk>", "a-b-c"])
    reference = " ".join(rng.choice(list("abcd"), rng.integers(1, 9)))

    def errors(text):
        plain = text.lower().replace("<unk>", " ").replace("-", " ")
        counts = jiwer.process_words(reference, plain)
        return counts.substitutions + counts.deletions + counts.insertions

    oracle, texts = lattice.oracle(reference), {path.text for path in all_paths(lattice)}
    assert oracle.errors == min(map(errors, texts)) == errors(oracle.hypothesis.text)
    assert oracle.hypothesis.text in texts
    assert oracle.wer == score({"u": reference}, {"u": oracle.hypothesis.text}).wer


def test_the_oracle_for_an_empty_reference_is_the_path_of_fewest_words():
    lattice = random_lattice(0)
    assert lattice.oracle("").errors == min(len(path.text.split()) for path in all_paths(lattice))


def test_density_is_the_mean_number_of_arcs_over_a_frame():
    rows = [(0, 1, 1, 0, 0, 0), (0, 1, 2, 0, 0, 0), (1, 2, 3, 0, 0, 0)]
    assert make_lattice(rows, [0, 10, 40]).density() == (2 * 10 + 30) / 40


@pytest.mark.parametrize(
    "call",
    [
        lambda lattice: lattice.nbest(0),
        lambda lattice: lattice.nbest(10**9),
        lambda lattice: lattice.prune(-1),
        lambda lattice: lattice.prune(np.nan),
        lambda lattice: lattice.best_path(phones=True),
        lambda lattice: lattice.draw(max_arcs=0),
        lambda lattice: lattice.rescore(object()),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(call):
    with pytest.raises(OptionError):
        call(random_lattice(0))
