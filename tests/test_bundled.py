"""The English that ships, with no flags."""

from pathlib import Path

import jiwer
import numpy as np
import pytest
import soxr
from builders import not_speech

from wfst_asr import Aligner, G2p, Model, Recognizer, WfstAsrError, read_corpus, storage
from wfst_asr.data.corpus import Corpus
from wfst_asr.g2p.bundled import BUNDLED_G2P

ROOT = Path(__file__).parents[1]
CLIP = ROOT / "graphs/commands/synthetic-speech.flac"
SAID = CLIP.with_suffix(".txt").read_text().strip()
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer()


@pytest.fixture(scope="module")
def dev(shared_data):
    return read_corpus(shared_data / "librispeech/dev", transcripts=True).utterances


def test_the_files_are_small_and_belong_together():
    assert sum(path.stat().st_size for path in storage.BUNDLED.iterdir()) <= 30e6
    assert G2p.load(BUNDLED_G2P).lexicon_digest == Model.load().lexicon.digest


def test_the_readme_shows_what_its_first_command_prints(recognizer):
    heard = recognizer.decode(CLIP).text
    assert f"\nsynthetic-speech {heard}\n" in (ROOT / "README.md").read_text()
    assert jiwer.wer(SAID, heard) < 0.25


def test_a_boost_holds_for_one_call(recognizer):
    assert recognizer.decode(CLIP, boost=["Please turn on"]).text == SAID
    assert recognizer.decode(CLIP).text != SAID


@pytest.mark.parametrize("kind", ["zeros", "hiss", "hum", "clicks", "hum that comes and goes"])
def test_what_is_not_speech_gives_no_words(recognizer, kind):
    assert recognizer.decode(not_speech(kind, 10, 16000), 16000).text == ""


def test_read_speech_as_files_streams_and_at_8_khz(recognizer, dev):
    chosen = dev[::20]
    said, sounds = [u.text.lower() for u in chosen], [u.read(16000) / 32768 for u in chosen]
    files = [result.text for result in recognizer.decode_all(Corpus(chosen))]
    live = [" ".join(r.text for r in recognizer.stream(16000).results([x])) for x in sounds]
    narrow = [recognizer.decode(soxr.resample(x, 16000, 8000), 8000).text for x in sounds]
    assert jiwer.wer(said, files) < 0.2 and jiwer.wer(said, narrow) < 0.3
    assert jiwer.wer(said, live) < jiwer.wer(said, files) + 0.03


def test_an_added_name_is_heard(recognizer, dev):
    names = ["Bennydeck", "Presty", "Morrel"]
    assert not {name.lower() for name in names} & set(recognizer.graph.words)
    extended = recognizer.with_words(names)
    having = [(name, u) for name in names for u in dev if name.upper() in u.text.split()]
    assert np.mean([name in extended.decode(u.path).text.split() for name, u in having]) >= 0.5


def test_a_digit_grammar_hears_digits_and_rejects_sentences(shared_data, dev):
    recognizer = Recognizer(grammar=DIGITS)
    digits = read_corpus(shared_data / "digits/train", transcripts=True).utterances[::3]
    heard = [result.text for result in recognizer.decode_all(Corpus(digits))]
    assert jiwer.wer([u.text.lower() for u in digits], heard) < 0.1
    assert np.mean([r.rejected for r in recognizer.decode_all(Corpus(dev[::20]))]) >= 0.9


def test_another_sentence_is_not_aligned():
    with pytest.raises(WfstAsrError, match="it says other words"):
        Aligner().align(CLIP, "Six shaggy sheep shuffled through thick marshy fields in June.")
