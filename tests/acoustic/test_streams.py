import pickle
from dataclasses import replace

import numpy as np
import pytest
from builders import random_gmms, random_model
from scipy.special import logsumexp
from scipy.stats import norm

from wfst_asr import FileError, Model, OptionError
from wfst_asr.acoustic.codebooks import Discrete, TiedMixtures, codebook_of
from wfst_asr.acoustic.gmm import Occupancy
from wfst_asr.acoustic.streams import Streams
from wfst_asr.acoustic.weighting import weight_streams


def one_of_each(rng, pdfs=5, sizes=(2, 3, 4), weights=(0.5, 1.0, 2.0)):
    def table():
        return rng.dirichlet(np.ones(7), pdfs).T.astype(np.float32)

    densities = (
        Discrete(codebook_of(rng.normal(size=(7, sizes[0])), np.ones(1)), table()),
        TiedMixtures(random_gmms(rng, [1] * 7, sizes[1]), table()),
        random_gmms(rng, [2] * pdfs, sizes[2]),
    )
    return Streams(("a", "b", "c"), densities, weights)


def by_definition(streams, features):
    def logs(gmms, frames):
        return norm.logpdf(frames[:, None], gmms.means, np.sqrt(gmms.variances)).sum(axis=2)

    (discrete, tied, gmms), (a, b, c) = streams.densities, np.split(features, [2, 5], axis=1)
    nearest = np.linalg.norm(a[:, None] - discrete.codebook.means, axis=2).argmin(axis=1)
    parts = (
        np.log(discrete.probabilities[nearest]),
        logsumexp(logs(tied.codebook, b)[..., None] + np.log(tied.probabilities), axis=1),
        logsumexp((logs(gmms, c) + np.log(gmms.weights)).reshape(len(c), -1, 2), axis=2),
    )
    return np.tensordot(streams.weights, parts, 1)


@pytest.mark.parametrize("weights", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 1, 2)], ids=str)
def test_scores_are_the_weighted_sum_of_each_stream_s_definition(weights):
    rng = np.random.default_rng(0)
    streams, features = one_of_each(rng, weights=weights), rng.normal(size=(2500, 9)).astype("f4")
    features[0] *= 30  # far from every Gaussian
    expected, scorer = by_definition(streams, features), pickle.loads(pickle.dumps(streams)).scorer
    path, close = Occupancy.of_path(rng.integers(5, size=2500, dtype="i4")), {"rtol": 1e-4}
    scores = scorer.select(np.array([3, 1]))(features)
    assert scores.dtype == np.float32 and scores.flags.c_contiguous
    np.testing.assert_allclose(scores, expected[:, [3, 1]], **close)
    np.testing.assert_allclose(scorer.pairs(features, path), expected[path[:2]], **close)
    total = scorer.accumulate(features, path, streams.empty_sums())
    np.testing.assert_allclose(total, expected[path[:2]].sum(), **close)
    assert scorer(features[:0]).shape == (0, 5)


@pytest.fixture
def model():
    rng = np.random.default_rng(1)
    model = random_model(rng)
    sizes = 1, 1, model.gmms.dimension - 2
    return replace(model, emissions=one_of_each(rng, model.gmms.num_pdfs, sizes))


def test_new_weights_are_stored_with_the_model(model, tmp_path):
    weight_streams(model, np.array([1, 2, 4])).save(tmp_path / "model")
    features = np.random.default_rng(2).normal(size=(9, model.emissions.dimension))
    scores = Model.load(tmp_path / "model").emissions.scorer(features)
    np.testing.assert_allclose(scores, 2 * model.emissions.scorer(features), rtol=1e-5)


@pytest.mark.parametrize("weights", [[1, 1], [0, 0, 0], [1, -1, 1], [1, np.nan, 1], "111", 1])
def test_senseless_weights_are_refused(model, weights):
    with pytest.raises(OptionError, match="weight"):
        weight_streams(model, weights)


def test_a_model_of_one_stream_takes_no_weights():
    with pytest.raises(OptionError, match="needs a multi-stream model"):
        weight_streams(random_model(np.random.default_rng(0)), [1])


@pytest.mark.parametrize(
    "spoil", [lambda p: p[1:], lambda p: p[:, 1:], lambda p: -p, lambda p: p * np.nan]
)
def test_a_table_that_does_not_fit_is_damage(model, tmp_path, spoil):
    first, *others = model.emissions.densities
    densities = (Discrete(first.codebook, spoil(first.probabilities)), *others)
    replace(model, emissions=replace(model.emissions, densities=densities)).save(tmp_path / "model")
    with pytest.raises(FileError, match="damaged"):
        Model.load(tmp_path / "model")
