from dataclasses import replace

import numpy as np
import pytest
from builders import draw_frames, random_gmms, random_model
from scipy.optimize import minimize

from wfst_asr.acoustic.gmm import Occupancy
from wfst_asr.acoustic.transforms import SpeakerEstimator, TransformStatistics, apply_transform


def gathered(gmms, features, pdfs):
    statistics = TransformStatistics.empty(gmms.dimension)
    expectations = gmms.scorer.expectations(features, Occupancy.of_path(pdfs))
    statistics.add(features, len(features), *expectations)
    return statistics


def distorted(rng, frames):
    """Frames that a known transform brings back."""
    size = frames.shape[1]
    transform = np.eye(size, size + 1) + rng.normal(0, 0.1, (size, size + 1))
    features = np.linalg.solve(transform[:, :-1], (frames - transform[:, -1]).T).T
    return np.ascontiguousarray(features, np.float32), transform


@pytest.mark.parametrize("seed", range(3))
def test_fmllr_recovers_a_known_transform(seed):
    rng = np.random.default_rng(seed)
    gmms = random_gmms(rng, [1] * 30, 5)
    frames, pdfs = draw_frames(rng, gmms, 20_000)
    features, transform = distorted(rng, frames)
    np.testing.assert_allclose(
        gathered(gmms, features, pdfs).best_transform(), transform, atol=0.04
    )


def test_the_objective_is_the_log_likelihood_and_each_sweep_raises_it_to_the_optimum():
    rng = np.random.default_rng(0)
    gmms = random_gmms(rng, [1] * 6, 3)
    frames, pdfs = draw_frames(rng, gmms, 300)
    features = distorted(rng, frames)[0]

    def log_likelihood(transform):
        moved = features @ transform[:, :-1].T + transform[:, -1]
        distance = ((moved - gmms.means[pdfs]) ** 2 / gmms.variances[pdfs]).sum()
        return len(features) * np.log(abs(np.linalg.det(transform[:, :-1]))) - distance / 2

    statistics = gathered(gmms, features, pdfs)
    steps = [statistics.best_transform(sweeps) for sweeps in (0, 1, 2, 5, 200)]
    truths = np.array([log_likelihood(step) for step in steps])
    claims = np.array([statistics.objective(step) for step in steps])
    np.testing.assert_allclose(claims - claims[0], truths - truths[0], atol=0.02)
    assert (np.diff(truths) > -1e-3).all()
    best = minimize(lambda flat: -log_likelihood(flat.reshape(3, 4)), np.eye(3, 4).ravel())
    assert truths[-1] == pytest.approx(-best.fun, abs=0.02)


def estimated(model, features, pdfs):
    estimator, transform = SpeakerEstimator(model, model.gmms), None
    for _ in range(5):
        statistics = TransformStatistics.empty(model.gmms.dimension)
        adapted = apply_transform(transform, features)
        estimator.add(statistics, features, adapted, Occupancy.of_path(pdfs))
        transform = estimator.estimate(statistics)
    return transform


def test_a_speaker_is_adapted_to_only_with_enough_speech():
    rng = np.random.default_rng(1)
    model = random_model(rng)
    frames, pdfs = draw_frames(rng, model.gmms, 40_000)
    features, transform = distorted(rng, frames)
    assert estimated(model, features[:100], pdfs[:100]) is None
    np.testing.assert_allclose(estimated(model, features, pdfs), transform, atol=0.08)


def test_of_several_warps_the_true_one_is_chosen_with_its_offset():
    rng = np.random.default_rng(2)
    model = random_model(rng)
    frames, pdfs = draw_frames(rng, model.gmms, 20_000)
    trials = [distorted(rng, frames) for _ in range(4)]
    model = replace(model, warps=np.array([transform[:, :-1] for _, transform in trials]))
    for features, transform in trials:
        np.testing.assert_allclose(estimated(model, features, pdfs), transform, atol=0.06)
