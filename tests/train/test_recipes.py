import shutil

import numpy as np
import pytest
import soundfile
from builders import TONE_RATE, TONE_WORDS, tone_corpus, tone_speech, written

from wfst_asr import (
    Lexicon,
    MismatchError,
    Model,
    Recognizer,
    WfstAsrError,
    build_graph,
    train_model,
)

LEXICON = Lexicon.from_dict(TONE_WORDS)


@pytest.mark.parametrize("recipe", ["mono", "tri"])
def test_a_trained_model_hears_new_speech_at_the_right_times(tones, recipe):
    model = train_model(tones / "train", LEXICON, recipe, jobs=1)
    recognizer, rng = (
        Recognizer(build_graph(tones / "G.txt", model), model),
        np.random.default_rng(9),
    )
    assert (model.pipeline.sample_rate, model.tree.width) == (8000, 1 if recipe == "mono" else 3)
    for _ in range(5):
        words = rng.choice(list(TONE_WORDS), 4).tolist()
        samples, times = tone_speech(rng, words)
        result = recognizer.decode(samples, TONE_RATE)
        assert result.text.split() == words
        # Training decides where a phone gives way to silence, and a phone lasts about 0.1 s.
        np.testing.assert_allclose([word[1:3] for word in result.words], times, atol=0.1)


def test_the_model_is_the_same_for_any_number_of_jobs(tones, tmp_path):
    train_model(tones / "train", tones / "lexicon.txt", jobs=3).save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes() == (tones / "model").read_bytes()


def test_the_likelihood_never_falls_far_within_a_stage(tones):
    passes = Model.load(tones / "model").notes["passes"]
    for stage in ("mono", "tri"):
        values = [each["log_likelihood"] for each in passes if each["stage"] == stage]
        assert np.diff(values).min() > -0.5 and values[-1] > values[0] + 10


def test_a_phone_that_was_never_spoken_is_reported_and_gets_a_broad_model(tones):
    model = Model.load(tones / "model")
    assert model.notes["unseen_phones"] == ["z"]
    table = model.transitions.table
    pdfs = table["pdf"][table["phone"] == model.phones.marked_names().index("z_B")]
    statics = model.gmms.variances[model.gmms.offsets[pdfs], :13]
    np.testing.assert_allclose(statics, 1, atol=0.05)


def test_what_cannot_be_used_is_listed_with_the_reason(tones, tmp_path, caplog):
    folder = shutil.copytree(tones / "train", tmp_path / "train") / "speaker0"
    written(folder / "u00.wav", "not audio")
    written(folder / "u01.txt", "")
    written(folder / "u02.txt", "bad " * 200)
    (folder / "u03.txt").unlink()
    written(folder / "u04.txt", "Zebra, " + (folder / "u04.txt").read_text().upper() + "!")
    soundfile.write(folder / "u05.wav", np.zeros(10), TONE_RATE)
    notes = train_model(folder.parent, LEXICON, "mono", jobs=1).notes
    reasons = {"u00": "u00.wav", "u01": "no words", "u02": "too short", "u03": "no transcript"}
    assert notes["skipped"].keys() == {*reasons, "u05"}
    for name, reason in reasons.items():
        assert reason in notes["skipped"][name] and notes["skipped"][name] in caplog.text
    assert notes["unknown_words"] == {"Zebra": 1}


def test_one_utterance_is_enough_to_give_a_sound_model(tmp_path):
    tone_corpus(np.random.default_rng(0), tmp_path / "train", 1)
    train_model(tmp_path / "train", LEXICON, jobs=2).save(tmp_path / "model")
    assert Model.load(tmp_path / "model").notes["utterances"] == 1


def test_the_lexicon_of_another_language_is_refused(tones):
    with pytest.raises(MismatchError, match="72 of the 72 words"):
        train_model(tones / "train", Lexicon.from_dict({"oui": "w i"}))


def test_a_corpus_with_nothing_usable_is_refused(tmp_path):
    soundfile.write(tmp_path / "u.wav", np.zeros(100), TONE_RATE)
    written(tmp_path / "u.txt", "bad")
    with pytest.raises(WfstAsrError, match="none of the utterances"):
        train_model(tmp_path, LEXICON)
