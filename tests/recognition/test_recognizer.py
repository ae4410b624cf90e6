import numpy as np
import pytest
import soxr
from builders import TONE_RATE, random_model, tone_corpus, tone_speech

from wfst_asr import MismatchError, OptionError, Recognizer


@pytest.fixture(scope="module")
def recognizer(tones):
    return Recognizer(tones / "graph", tones / "model")


@pytest.mark.parametrize(
    ("rate", "convert"),
    [
        (8000, np.float32),
        (8000, lambda samples: np.int16(32767 * samples)),
        (44100, lambda samples: np.column_stack([samples, samples])),
    ],
    ids=["float", "16-bit", "stereo"],
)
def test_samples_are_decoded_in_any_form(recognizer, rate, convert):
    samples, _ = tone_speech(np.random.default_rng(1), ["cab", "ad", "bad"])
    samples = convert(soxr.resample(samples, TONE_RATE, rate))
    assert recognizer.decode(samples, rate).text == "cab ad bad"


def test_audio_shorter_than_a_frame_has_no_words(recognizer):
    assert recognizer.decode(np.zeros(50), TONE_RATE).words == ()


def test_samples_without_a_rate_are_refused(recognizer):
    with pytest.raises(OptionError, match="rate"):
        recognizer.decode(np.zeros(8000))


def test_results_are_the_same_for_any_number_of_jobs(recognizer, tmp_path):
    texts = tone_corpus(np.random.default_rng(2), tmp_path, 12)
    one, many = (list(recognizer.decode_all(tmp_path, jobs)) for jobs in (1, 4))
    assert [(result.id, result.text) for result in many] == list(texts.items())
    assert [r.lattice.arcs.tolist() for r in one] == [r.lattice.arcs.tolist() for r in many]


def test_a_graph_for_another_model_is_refused(tones):
    with pytest.raises(MismatchError, match="built for another model"):
        Recognizer(tones / "graph", random_model(np.random.default_rng(0)))
