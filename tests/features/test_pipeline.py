from dataclasses import replace

import numpy as np
import pytest
from builders import tone_corpus

from wfst_asr import MfccOptions, read_corpus
from wfst_asr.features import batch
from wfst_asr.features.mfcc import Cepstra
from wfst_asr.features.pipeline import FeaturePipeline

PIPELINE = FeaturePipeline.with_deltas(MfccOptions(8000, num_ceps=2))


def cepstra(values, audible=None):
    values = np.array(values, np.float32).reshape(-1, 2)
    return Cepstra(values, np.ones(len(values), bool) if audible is None else np.array(audible))


def test_deltas_are_the_derivatives_of_a_parabola():
    t = np.arange(20)
    values = cepstra(np.column_stack([t**2, 3 * t]))
    features = replace(PIPELINE, normalize_means=False).features(values)
    expected = np.column_stack([t**2, 3 * t, 2 * t, 3 + 0 * t, 2 + 0 * t, 0 * t])
    np.testing.assert_allclose(features[4:-4], expected[4:-4], atol=1e-4)
    # The first frame stands in for those before it.
    assert features[0, 2:4] == pytest.approx([(1 * 1 + 2 * 4) / 10, (1 * 3 + 2 * 6) / 10])


def test_an_utterance_is_brought_to_mean_zero_and_variance_one():
    features = PIPELINE.features(cepstra([[1, 10], [3, 30]]))
    assert features[:, :2].tolist() == [[-1, -1], [1, 1]]


def test_digital_silence_does_not_move_the_mean():
    features = PIPELINE.features(cepstra([[1, 10], [3, 30], [-98, 0]], [True, True, False]))
    assert features[:, :2].tolist() == [[-1, -1], [1, 1], [-100, -2]]


def test_the_prior_counts_as_frames_of_the_speaker():
    prior = np.array([[3, 3], [0, 0], [0, 0]])
    pipeline = replace(PIPELINE, prior=prior, normalize_variances=False)
    assert pipeline.features(cepstra([[4, 8]]))[0, :2].tolist() == [3, 6]


@pytest.mark.parametrize("length", [0, 100, 200, 4000])
def test_short_or_silent_audio_gives_finite_features(length):
    features = PIPELINE(np.zeros(length))
    assert features.shape == (max(0, (length - 120) // 80), 6)
    assert np.isfinite(features).all()


@pytest.mark.parametrize("kept_bytes", [0, 3000, 1 << 28])
def test_a_batch_normalises_each_speaker_as_a_whole(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr(batch, "_KEPT_BYTES", kept_bytes)
    tone_corpus(np.random.default_rng(0), tmp_path, 6)
    features = batch.FeatureBatch(PIPELINE, read_corpus(tmp_path).utterances, jobs=2)
    for indices in (range(3), range(3, 6)):
        values = np.concatenate([features[index] for index in indices])[:, :2]
        assert [*values.mean(axis=0), *values.std(axis=0)] == pytest.approx([0, 0, 1, 1], abs=1e-3)
    assert abs(features[0][:, :2].mean(axis=0)).max() > 1e-3
