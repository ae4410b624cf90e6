import numpy as np
import pytest
import soundfile
import soxr
from builders import TONE_RATE, TONE_WORDS, not_speech, tone_speech, tone_talk

from wfst_asr import Aligner, Problem, Recognizer, load_lattices, save_lattices
from wfst_asr.features.pauses import cut_at_pauses


@pytest.fixture(scope="module")
def recognizer(tones):
    return Recognizer(tones / "graph", tones / "model")


@pytest.fixture(scope="module")
def talk():
    """Four minutes. The sentences are longer than a piece, so most cuts fall between words."""
    rng = np.random.default_rng(0)
    sentences = [" ".join(rng.choice(list(TONE_WORDS), size)) for size in (200, 3, 150, 160)]
    return " ".join(sentences), *tone_talk(rng, sentences, pause=4)


def test_no_word_is_lost_or_doubled_at_a_cut(recognizer, talk, tmp_path):
    text, samples, times = talk
    soundfile.write(tmp_path / "talk.flac", soxr.resample(samples, TONE_RATE, 11025), 11025)
    result = recognizer.decode(tmp_path / "talk.flac")
    assert (result.id, result.text) == ("talk", text)
    np.testing.assert_allclose([word[1:3] for word in result.words], times, atol=0.1)

    save_lattices(tmp_path / "lattices", {"talk": result.lattice})
    stored = load_lattices(tmp_path / "lattices")["talk"]
    best = stored.best_path(phones=True)
    assert [word[:3] for word in best.words] == [word[:3] for word in result.words]
    assert (
        best.phones[-1].end == stored.duration == pytest.approx(len(samples) / TONE_RATE, abs=0.02)
    )


def test_a_batch_keeps_its_order_and_any_number_of_jobs_agree(recognizer, talk, tmp_path):
    short = tone_speech(np.random.default_rng(1), ["cab", "ad"])[0]
    broken = talk[1].copy()
    broken[-10] = np.nan
    files = {"a": short, "b": talk[1], "c": broken, "d": not_speech("hum", 70), "e": short}
    for name, samples in files.items():
        soundfile.write(tmp_path / f"{name}.wav", samples, TONE_RATE, "FLOAT")
    one, many = (list(recognizer.decode_all(tmp_path, jobs)) for jobs in (1, 3))
    assert [each.id for each in many] == list(files)
    assert isinstance(many[2], Problem) and "c.wav: some samples are NaN" in many[2].reason
    assert [many[n].text for n in (0, 1, 3, 4)] == ["cab ad", talk[0], "", "cab ad"]
    assert one[1].words == many[1].words


@pytest.mark.parametrize("block", [1000, 10**7])
def test_pieces_are_the_recording_less_its_long_pauses(talk, block):
    _, samples, times = talk
    samples = np.float32(32768 * samples)
    blocks = np.split(samples, range(block, len(samples), block))
    *pieces, end = cut_at_pauses(blocks, TONE_RATE, 80, 1.5)
    assert (end.start, len(end.samples)) == (len(samples), 0)
    for start, piece in pieces:
        assert start % 80 == 0 and len(piece) <= 31 * TONE_RATE
        assert np.array_equal(piece, samples[start:][: len(piece)])
    edges = np.ravel([(start, start + len(piece)) for start, piece in pieces]) / TONE_RATE
    assert (np.diff(edges) >= 0).all() and np.diff(edges)[1::2].sum() > 6
    places = np.searchsorted(edges, times)
    assert (places[:, 0] == places[:, 1]).all() and (places % 2).all()


def test_each_command_of_a_recording_is_matched_on_its_own(recognizer):
    rules = "#JSGF V1.0; grammar g; public <do> = cab ad {first} | dab bad {second};"
    said = ["cab ad", "cad cad cad", "dab bad"] * 8
    samples, _ = tone_talk(np.random.default_rng(3), said, pause=1.2)
    result = recognizer.with_grammar(rules).decode(samples, TONE_RATE)
    assert result.text.split() == ["cab", "ad", "dab", "bad"] * 8
    assert (result.rule, result.tags, result.rejected) == ("do", ("first", "second") * 8, False)


def test_a_long_recording_is_aligned_past_speech_that_the_transcript_lacks(tones, talk, caplog):
    text, samples, times = talk
    kept = np.r_[:200, 203 : len(times)]
    transcript = " ".join(np.array(text.split())[kept])
    aligned = Aligner(tones / "model").align(samples, transcript, TONE_RATE)
    errors = np.abs([word[1:3] for word in aligned.words] - np.array(times)[kept]).max(axis=1)
    assert np.sum(errors > 0.1) <= 2
    assert "differ, most of all from" in caplog.text
