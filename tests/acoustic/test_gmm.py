from itertools import pairwise

import numpy as np
import pytest
from builders import random_gmms
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from wfst_asr import OptionError
from wfst_asr.acoustic.gmm import INSTRUCTION_SETS, Occupancy, supported_instruction_sets


@pytest.fixture(params=INSTRUCTION_SETS)
def rng(request, monkeypatch):
    """Runs the test once with each instruction set."""
    if request.param not in supported_instruction_sets():
        pytest.skip(f"this processor lacks {request.param}")
    monkeypatch.setenv("WFST_ASR_SIMD", request.param)
    return np.random.default_rng(0)


def densities(gmms, features):
    spreads = np.sqrt(gmms.variances.astype(np.float64))
    return norm.logpdf(features[:, None], gmms.means, spreads).sum(axis=2) + np.log(gmms.weights)


def likelihoods(gmms, features):
    each = densities(gmms, features)
    return np.column_stack([logsumexp(each[:, a:b], axis=1) for a, b in pairwise(gmms.offsets)])


@pytest.mark.parametrize(
    ("sizes", "dimension", "frames"),
    [
        ([1], 1, 1),
        ([1] * 33, 8, 63),
        ([5, 7, 6, 1, 13] * 7, 39, 130),
        ([2, 150, 3, 149], 7, 64),
        ([3] * 16, 40, 65),
        ([4] * 20, 16, 17),
    ],
)
def test_scores_equal_the_formula(rng, sizes, dimension, frames):
    gmms, features = random_gmms(rng, sizes, dimension), rng.normal(size=(frames, dimension))
    np.testing.assert_allclose(gmms.scorer(features), likelihoods(gmms, features), atol=2e-3)


def test_frames_far_from_every_gaussian_are_scored_too(rng):
    gmms, features = random_gmms(rng, [4, 9], 13), rng.normal(0, 300, (10, 13))
    np.testing.assert_allclose(gmms.scorer(features), likelihoods(gmms, features), rtol=1e-4)


def test_no_frames_give_no_scores(rng):
    assert random_gmms(rng, [2, 3], 5).scorer(np.zeros((0, 5))).shape == (0, 2)


def test_a_selection_scores_its_own_pdfs(rng):
    gmms, features = random_gmms(rng, rng.integers(1, 9, 30), 13), rng.normal(size=(20, 13))
    pdfs = np.array([2, 3, 17, 29])
    expected = likelihoods(gmms, features)[:, pdfs]
    np.testing.assert_allclose(gmms.scorer.select(pdfs)(features), expected, atol=2e-3)


@pytest.mark.parametrize("dimension", [3, 8, 39])
def test_statistics_share_each_frame_by_posterior(rng, dimension):
    gmms = random_gmms(rng, [1, 7, 4], dimension)
    features = rng.normal(size=(90, dimension)).astype(np.float32)
    pdfs = rng.integers(0, 3, 90, np.int32)
    own = np.where(np.repeat([0, 1, 2], [1, 7, 4]) == pdfs[:, None], 0, -np.inf)
    own = own + densities(gmms, features)
    sums = np.zeros((12, 2 * dimension + 1))
    total = gmms.scorer.accumulate(features, Occupancy.of_path(pdfs), sums)
    expected = softmax(own, axis=1).T @ np.column_stack([features, features**2, np.ones(90)])
    np.testing.assert_allclose(sums, expected, atol=5e-3)
    assert total == pytest.approx(logsumexp(own, axis=1).sum(), abs=0.02)


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("WFST_ASR_SIMD", "mmx")
    with pytest.raises(OptionError, match=r"mmx.*portable"):
        random_gmms(np.random.default_rng(0), [1], 1).scorer(np.zeros((1, 1)))
