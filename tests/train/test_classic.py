import numpy as np
import pytest
from builders import TONE_RATE, TONE_WORDS, tone_speech

from wfst_asr import (
    Aligner,
    Decoder,
    MfccOptions,
    Model,
    OptionError,
    SearchOptions,
    TrainOptions,
    build_graph,
    train_model,
)
from wfst_asr.acoustic.codebooks import quantize
from wfst_asr.acoustic.gmm import Occupancy
from wfst_asr.acoustic.streams import Streams
from wfst_asr.cli import main
from wfst_asr.train import passes
from wfst_asr.train.bands import split_bands
from wfst_asr.train.classic import first_densities, with_noise_gaussian
from wfst_asr.train.quantizer import train_codebook
from wfst_asr.train.update import update_gmms, update_shared

CENTERS = np.array([[-4.0, 0], [0, 4], [1, -4], [5, 1]])
PROBABILITIES = np.array([[0.7, 0.1, 0.1, 0.1], [0.05, 0.45, 0.3, 0.2], [0.2, 0.2, 0.0, 0.6]]).T


def drawn(spreads, count=30_000):
    rng = np.random.default_rng(0)
    pdfs = rng.integers(3, size=count, dtype=np.int32)
    codes = (rng.random(count) > PROBABILITIES.cumsum(axis=0)[:, pdfs]).sum(axis=0)
    frames = CENTERS[codes] + rng.normal(size=(count, 2)) * np.array(spreads)[codes, None]
    return frames.astype(np.float32), Occupancy.of_path(pdfs)


def fitted(kind, frames, path, rounds):
    densities, objective = first_densities(kind, frames, 3, 4), []
    for _ in range(rounds):
        sums = densities.empty_sums()
        objective.append(densities.scorer.accumulate(frames, path, sums) / len(frames))
        densities = update_shared(densities, sums, np.arange(3))
    assert np.diff(objective).min() > -1e-5 and objective[-1] > objective[0] + 0.1
    return densities, np.argsort(densities.codebook.means[:, 0])


def test_no_round_of_k_means_raises_the_distortion():
    frames, distortions = drawn([2] * 4, 3000)[0], []
    for rounds in range(8):
        means = train_codebook(frames, 16, rounds).means
        distances = ((frames[:, None] - means) ** 2 / frames.var(axis=0)).sum(axis=2)
        distortions.append(distances.min(axis=1).mean())
    assert (np.diff(distortions) < 0).all()


def test_a_codebook_is_no_larger_than_the_number_of_distinct_frames():
    frames = np.float32(CENTERS).repeat(10, axis=0)
    codebook = train_codebook(frames, 16)
    assert codebook.num_pdfs == 4
    np.testing.assert_allclose(codebook.means[quantize(codebook.scorer, frames)], frames, atol=1e-4)


def test_a_discrete_model_finds_the_codewords_and_probabilities_that_made_its_data():
    discrete, order = fitted("discrete", *drawn([0.5] * 4), rounds=3)
    np.testing.assert_allclose(discrete.codebook.means[order], CENTERS, atol=0.03)
    np.testing.assert_allclose(discrete.probabilities[order], PROBABILITIES, atol=0.015)
    assert discrete.probabilities.min() > 0


def test_tied_mixtures_find_the_overlapping_gaussians_that_made_their_data():
    spreads = np.array([1.0, 2.0, 1.5, 2.5])
    tied, order = fitted("tied", *drawn(spreads), rounds=60)
    np.testing.assert_allclose(tied.codebook.means[order], CENTERS, atol=0.1)
    np.testing.assert_allclose(tied.codebook.variances[order].T, [spreads**2] * 2, rtol=0.06)
    np.testing.assert_allclose(tied.probabilities[order], PROBABILITIES, atol=0.02)


def test_a_pdf_with_no_frames_takes_after_the_other_contexts_of_its_phone():
    frames, path = drawn([0.5] * 4)
    discrete = first_densities("discrete", frames, 4, 4)
    discrete.scorer.accumulate(frames, path, sums := discrete.empty_sums())
    table = update_shared(discrete, sums, np.array([0, 1, 2, 1])).probabilities
    order = np.argsort(discrete.codebook.means[:, 0])
    np.testing.assert_allclose(table[order, 3], PROBABILITIES[:, 1], atol=0.015)


def test_each_stream_learns_its_own_values_whatever_its_weight():
    rng = np.random.default_rng(0)
    means, path = rng.normal(size=(3, 5)), Occupancy.of_path(np.arange(30_000, dtype="i4") % 3)
    frames = np.float32(means[path.pdfs] + 0.5 * rng.normal(size=(30_000, 5)))
    densities = [first_densities("gmm", part, 3, 0) for part in np.split(frames, [2], axis=1)]
    objective = []
    for _ in range(3):
        streams = Streams(("a", "b"), tuple(densities), (2.0, 0.0))
        objective.append(streams.scorer.accumulate(frames, path, sums := streams.empty_sums()))
        densities = [update_gmms(*pair)[0] for pair in zip(densities, sums, strict=True)]
    np.testing.assert_allclose(np.hstack([each.means for each in densities]), means, atol=0.02)
    entropy = np.log(2 * np.pi * np.e * 0.25)  # of the first stream's two values
    assert objective[0] < objective[1] <= objective[2] + 1e-3
    assert objective[2] / len(frames) == pytest.approx(-2 * entropy, abs=0.03)
    clear, wild = with_noise_gaussian(densities[1]).scorer(np.array([means[0, 2:], [20] * 3]))
    assert clear.argmax() == 0 and np.ptp(wild) < 1e-3


def test_noise_in_one_band_leaves_the_others_as_they_were():
    pipeline, sizes = split_bands(MfccOptions(8000), 4)
    samples = np.random.default_rng(0).normal(0, 1000, 8000)
    whistle = 3000 * np.sin(2 * np.pi * 1500 * np.arange(8000) / 8000) * np.hanning(8000)
    change = abs(pipeline(samples + whistle) - pipeline(samples)).mean(axis=0)
    by_band = [part.mean() for part in np.split(change, np.cumsum([*sizes.values()])[:-1])]
    low, high = map(int, list(sizes)[2].split()[0].split("-"))
    assert low < 1500 < high and by_band.pop(2) > 50 * max(by_band)


@pytest.mark.parametrize(
    ("flags", "kinds"),
    [
        ("--emissions discrete", ["discrete"] * 3),
        ("--emissions tied --codebook-size 24 --baum-welch", ["tied"] * 3),
        ("--emissions tied --recipe lda", ["tied"]),
        ("--stream-weights 1,1,0.5 --recipe mono", ["gmms"] * 3),
        ("--bands 3 --pitch", ["gmms"] * 4),
    ],
)
def test_a_classic_model_decodes_and_aligns_new_speech(tones, tmp_path, flags, kinds):
    command = ["train", tones / "train", "--lexicon", tones / "lexicon.txt", *flags.split()]
    assert main([*map(str, command), "--jobs", "1", "--out", str(tmp_path / "model")]) == 0
    model, words = Model.load(tmp_path / "model"), list(TONE_WORDS)
    assert [each.kind for each in model.emissions.densities] == kinds
    graph = build_graph(tones / "G.txt", model)
    samples, times = tone_speech(np.random.default_rng(9), words)
    decoder = Decoder(graph, SearchOptions(acoustic_scale=model.acoustic_scale))
    decoder.advance(model.emissions.scorer(model.pipeline(32768 * samples)))
    assert decoder.finish().best_path().text.split() == words
    aligned = Aligner(model).align(samples, " ".join(words), TONE_RATE)
    np.testing.assert_allclose([word[1:3] for word in aligned.words], times, atol=0.1)


def test_a_run_stopped_in_its_last_stage_resumes_on_more_threads_to_the_same_model(
    tones, tmp_path, monkeypatch
):
    def train(name, jobs):
        options = {"emissions": "discrete", "bands": 2, "jobs": jobs, "work": tmp_path / "work"}
        train_model(tones / "train", tones / "lexicon.txt", "mono", out=tmp_path / name, **options)
        return (tmp_path / name).read_bytes()

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(passes, "update_shared", lambda *_: 1 / 0)
        train("resumed", 1)
    assert Model.load(tmp_path / "work/files/checkpoint").emissions.kind == "streams"
    assert train("resumed", 2) == train("plain", 1)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"emissions": "tied", "recipe": "sat"}, "sat recipe needs plain GMMs"),
        ({"bands": 2, "recipe": "hybrid"}, "hybrid recipe needs plain GMMs"),
        ({"emissions": "discrete", "vtln": True}, "VTLN needs plain GMMs"),
        ({"streams": "types", "soft_tying": True}, "soft tying needs plain GMMs"),
        ({"streams": "types", "recipe": "lda"}, "LDA mixes"),
        ({"emissions": "vq"}, "gmm, tied, discrete"),
        ({"codebook_size": 64}, "only tied or discrete"),
        ({"emissions": "tied", "codebook_size": 0}, "2 to 4096"),
        ({"bands": 0}, "2 to 8"),
        ({"bands": 2, "streams": "types"}, "cannot be"),
        ({"bands": 2, "plp": True}, "PLP"),
        ({"streams": "one", "stream_weights": [1]}, "more than one stream"),
        ({"bands": 2, "pitch": True, "stream_weights": [1, 1]}, "band 1, band 2, pitch"),
    ],
    ids=str,
)
def test_options_that_do_not_go_together_are_refused(options, reason):
    with pytest.raises(OptionError, match=reason):
        TrainOptions(**options)
