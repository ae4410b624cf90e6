import io
import json
import signal
import sys
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import soxr
from builders import TONE_RATE, not_speech, random_model, tone_talk, written

from wfst_asr import MismatchError, OptionError, Recognizer
from wfst_asr.cli import main

SENTENCES = ["cab ad bad", "dab", "cad cad"]


@pytest.fixture(scope="module")
def recognizer(tones):
    return Recognizer(tones / "graph", tones / "model")


@pytest.fixture(scope="module")
def talk():
    return tone_talk(np.random.default_rng(0), SENTENCES, pause=1.5)


def chunked(samples, sizes):
    starts = np.cumsum(np.resize(sizes, len(samples)))
    return [samples[a:b] for a, b in pairwise([0, *starts[starts < len(samples)], None])]


def summary(results):
    return [(r.id, r.start, r.words, r.lattice.arcs.tolist()) for r in results]


def test_each_pause_ends_an_utterance_with_true_times(recognizer, talk):
    samples, times = talk
    results = list(recognizer.stream(TONE_RATE).results([samples]))
    assert [(r.id, r.text) for r in results] == [
        (f"stream-000{n}", text) for n, text in enumerate(SENTENCES, 1)
    ]
    words = [word for result in results for word in result.words]
    np.testing.assert_allclose([word[1:3] for word in words], times, atol=0.1)
    assert all(0 < word.confidence <= 1 for word in words)
    assert [result.lattice.best_path().text for result in results] == SENTENCES


@pytest.mark.parametrize("rate", [TONE_RATE, 44100])
def test_the_size_of_the_chunks_changes_nothing(recognizer, talk, rate):
    samples = np.int16(20000 * soxr.resample(talk[0], TONE_RATE, rate))
    whole = summary(recognizer.stream(rate).results([samples]))
    assert len(whole) == len(SENTENCES)
    for chunks in (
        chunked(samples, [1, 7, 0, 333, 9001]),
        chunked(samples.tobytes(), [4097, 1, 333]),
        chunked(np.column_stack([samples, samples]), [1, 500]),
    ):
        assert summary(recognizer.stream(rate).results(chunks)) == whole


def test_words_show_soon_after_they_end_and_results_after_the_pause(recognizer, talk):
    (samples, times), stream = talk, recognizer.stream(TONE_RATE)
    position = 0
    for seconds, partial, ended in (
        (times[0][1] + 0.25, "cab", []),
        (times[2][1] + 0.25, "cab ad bad", []),
        (times[2][1] + 0.9, "", ["cab ad bad"]),
    ):
        chunk = samples[position : (position := int(seconds * TONE_RATE))]
        assert [result.text for result in stream.feed(chunk)] == ended
        assert stream.partial.startswith(partial) and bool(stream.partial) == bool(partial)


def test_streams_that_share_a_recogniser_do_not_mix(recognizer, talk):
    other, _ = tone_talk(np.random.default_rng(1), ["ad ad", "bad"], pause=2)
    streams, heard = [recognizer.stream(TONE_RATE) for _ in "ab"], [[], []]
    for start in range(0, len(talk[0]), 700):
        for stream, samples, results in zip(streams, (talk[0], other), heard, strict=True):
            results += stream.feed(samples[start : start + 700])
    texts = [
        [r.text for r in results + s.finish()] for s, results in zip(streams, heard, strict=True)
    ]
    assert texts == [SENTENCES, ["ad ad", "bad"]]


@pytest.mark.parametrize("kind", ["zeros", "hiss", "hum", "clicks"])
def test_what_is_not_speech_gives_nothing(recognizer, kind):
    samples, stream = not_speech(kind, 8), recognizer.stream(TONE_RATE)
    for chunk in chunked(samples, [800]):
        assert not stream.feed(chunk) and not stream.partial
    assert not stream.finish()
    assert recognizer.decode(samples, TONE_RATE).text == ""


def test_a_hum_that_is_switched_on_and_off_gives_no_result(recognizer):
    samples = not_speech("hum that comes and goes", 9)
    assert recognizer.decode(samples, TONE_RATE).text == ""
    assert not list(recognizer.stream(TONE_RATE).results([samples]))


def test_speech_that_never_pauses_is_still_cut_between_words(recognizer):
    words = np.random.default_rng(2).choice(["bad", "cab", "ad"], 110).tolist()
    samples, _ = tone_talk(np.random.default_rng(2), [" ".join(words)])
    results = list(recognizer.stream(TONE_RATE).results([samples]))
    assert len(results) > 1 and " ".join(result.text for result in results).split() == words


def test_a_grammar_can_be_switched_between_utterances(recognizer, talk):
    (samples, times), stream = talk, recognizer.with_grammar(["cab ad bad"]).stream(TONE_RATE)
    middle = int((times[3][1] + 1.2) * TONE_RATE)
    first = stream.feed(samples[:middle])
    stream.switch(recognizer.with_grammar(["Cad, cad!"]))
    results = first + stream.feed(samples[middle:]) + stream.finish()
    assert [(r.text, r.rule) for r in results if not r.rejected] == [
        ("cab ad bad", "cab ad bad"),
        ("cad cad", "Cad, cad!"),
    ]


def test_misuse_is_named(recognizer):
    stream = recognizer.stream(TONE_RATE)
    with pytest.raises(MismatchError, match="same model"):
        stream.switch(Recognizer(None, random_model(np.random.default_rng(0)), grammar=["ab"]))
    with pytest.raises(OptionError, match="NaN"):
        stream.feed([0.0, np.nan])
    assert stream.finish() == []
    with pytest.raises(OptionError, match="has finished"):
        stream.feed(b"")


def live(tones, out, *flags):
    system = ["--model", tones / "model", "--graph", tones / "graph", "--sample-rate", TONE_RATE]
    return main(list(map(str, ["decode", *system, "--out", out, *flags])))


def pipe(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))


def test_the_command_takes_raw_samples(tones, talk, tmp_path, monkeypatch):
    pipe(monkeypatch, np.int16(20000 * talk[0]).tobytes())
    assert live(tones, tmp_path / "out.json", "-") == 0
    assert [entry["text"] for entry in json.loads((tmp_path / "out.json").read_text())] == SENTENCES


def test_a_header_on_standard_input_is_not_taken_for_samples(tones, tmp_path, monkeypatch, caplog):
    pipe(monkeypatch, (tones / "train/speaker0/u00.wav").read_bytes())
    assert live(tones, written(tmp_path / "out.txt", "earlier"), "-") == 2
    assert "/dev/stdin" in caplog.text and (tmp_path / "out.txt").read_text() == "earlier"


def test_stopping_the_microphone_keeps_what_was_said(tones, talk, tmp_path, monkeypatch):
    class Microphone:
        def __init__(self, rate, channels, dtype, callback):
            callback(np.int16(20000 * talk[0]).tobytes())

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

    def feed(self, chunk):
        signal.raise_signal(signal.SIGINT)
        return real_feed(self, chunk)

    from wfst_asr import Stream

    real_feed = Stream.feed
    monkeypatch.setattr(Stream, "feed", feed)
    device = SimpleNamespace(RawInputStream=Microphone, PortAudioError=OSError)
    monkeypatch.setitem(sys.modules, "sounddevice", device)
    assert live(tones, tmp_path / "out.txt", "--microphone") == 0
    lines = (tmp_path / "out.txt").read_text().splitlines()
    assert lines == [f"microphone-000{n} {text}" for n, text in enumerate(SENTENCES, 1)]
