import numpy as np
import pytest

from wfst_asr.acoustic.gmm import Gmms, Occupancy
from wfst_asr.acoustic.hmm import EXIT, Transitions
from wfst_asr.acoustic.tree import Tree
from wfst_asr.train.update import broad_gmms, split_gaussians, update_gmms, update_transitions


def reestimated(gmms, features, pdfs):
    sums = np.zeros((gmms.num_gaussians, 2 * gmms.dimension + 1))
    gmms.scorer.accumulate(np.float32(features), Occupancy.of_path(np.int32(pdfs)), sums)
    return update_gmms(gmms, sums)


def flat(num_pdfs):
    return broad_gmms(num_pdfs, np.zeros(2), np.ones(2))


def test_splitting_and_reestimating_recover_a_known_mixture():
    rng = np.random.default_rng(0)
    means, spreads = np.array([[-3, 1], [2, -1]]), np.array([[0.5, 1], [1, 2]])
    source = (rng.random(20_000) < 0.7).astype(int)
    features, pdfs = rng.normal(means[source], spreads[source]), np.zeros(20_000)
    gmms = split_gaussians(*reestimated(flat(1), features, pdfs), total=2, seed=1)
    for _ in range(100):
        gmms, _ = reestimated(gmms, features, pdfs)
    order = np.argsort(gmms.weights)
    np.testing.assert_allclose(gmms.weights[order], [0.3, 0.7], atol=0.01)
    np.testing.assert_allclose(gmms.means[order], means, atol=0.05)
    np.testing.assert_allclose(gmms.variances[order], spreads**2, rtol=0.07)


def test_a_pdf_with_no_frames_covers_all_speech_and_one_with_few_stays_wide():
    features = np.random.default_rng(0).normal([5, -5], [2, 3], (1000, 2))
    gmms, frames = reestimated(flat(3), features, [0] * 999 + [2])
    assert frames == pytest.approx([999, 0, 1])
    np.testing.assert_allclose(gmms.means[1], features.mean(axis=0), rtol=1e-4)
    np.testing.assert_allclose(gmms.variances[1], features.var(axis=0), rtol=1e-3)
    assert (gmms.variances[2] > features.var(axis=0) / 2).all()


def test_identical_frames_do_not_shrink_a_variance_to_nothing():
    gmms, _ = reestimated(flat(2), [[1, 1]] * 9000 + [[-1, -1]] * 9000, [0] * 9000 + [1] * 9000)
    np.testing.assert_allclose(gmms.variances, 0.01, rtol=1e-3)


def test_a_gaussian_that_explains_nothing_is_dropped():
    means = np.float32([[0, 0], [50, 50]])
    gmms = Gmms(np.int32([0, 2]), np.float32([0.5, 0.5]), means, np.ones_like(means))
    gmms, _ = reestimated(gmms, np.random.default_rng(0).normal(size=(100, 2)), [0] * 100)
    assert gmms.weights.tolist() == [1]


def test_gaussians_go_to_the_pdfs_that_have_the_frames_for_them():
    gmms = flat(4)
    for seed in range(6):
        gmms = split_gaussians(gmms, np.array([160_000, 10_000, 30, 0]), 32, seed)
    # Sixteen times the frames earn twice the Gaussians.
    assert np.diff(gmms.offsets).tolist() == [20, 10, 1, 1]
    starts = gmms.offsets[:-1]
    np.testing.assert_allclose(np.add.reduceat(gmms.weights, starts), 1)
    centers = np.add.reduceat(gmms.weights[:, None] * gmms.means, starts)
    np.testing.assert_allclose(centers, 0, atol=1e-6)


@pytest.fixture
def transitions():
    """Two phones that share their pdfs. The first state may skip the second."""
    topology = ({0: 0.5, 1: 0.25, EXIT: 0.25}, {1: 0.75, EXIT: 0.25})
    tree = Tree.context_free(np.array([[-1, -1], [0, 1], [0, 1]]))
    return Transitions.from_topologies(tree, {1: topology, 2: topology})


def test_transition_probabilities_are_counts_pooled_over_a_pdf(transitions):
    departures = 1e5 * np.array([0, 1, 1, 2, 0, 2, 2])
    durations = 1e5 * np.array([0, 5, 5, 6, 0, 10, 4])
    table = update_transitions(transitions, departures, durations).table[1:]
    assert table["probability"] == pytest.approx([1 / 20, 3 / 20, 4 / 10] * 2, abs=1e-4)
    assert table["loop_probability"] == pytest.approx([16 / 20, 16 / 20, 6 / 10] * 2, abs=1e-4)


def test_an_unused_state_keeps_its_probabilities_and_an_unused_way_stays_open(transitions):
    counts = np.array([0, 0, 1e6, 0, 0, 0, 0])
    table = update_transitions(transitions, counts, counts).table
    assert (table["probability"][3], table["loop_probability"][3]) == (0.25, 0.75)
    assert [table["probability"][1], table["loop_probability"][1]] == pytest.approx(
        [1 / 102] * 2, 1e-4
    )
