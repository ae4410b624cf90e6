import html
import random
import re
import shutil
import subprocess
import unicodedata
from itertools import pairwise

import pytest

from wfst_asr import Hypothesis, Span
from wfst_asr.outputs import transcript_writer

AWKWARD = ["<b>", "R&D", "&lt;", '"so"', "-->", "{\\an8}", "a\\Nb", "</i>"]
TIMES = re.compile(r"(\d\d):(\d\d):(\d\d)[,.](\d{3})")


def spoken(text, start=0.0, step=0.3):
    return tuple(
        Span(word, start + step * at, start + step * (at + 1))
        for at, word in enumerate(text.split())
    )


def subtitles(path, *hypotheses):
    """Gives (start, end, lines) for each cue, in milliseconds."""
    with transcript_writer(path) as add:
        for number, hypothesis in enumerate(hypotheses):
            add(f"part{number}", hypothesis)
    cues = []
    for block in path.read_text().removeprefix("WEBVTT\n\n").split("\n\n")[:-1]:
        number, times, *lines = block.split("\n")
        assert int(number) == len(cues) + 1
        clocks = [map(int, clock) for clock in TIMES.findall(times)]
        cues.append((*(((h * 60 + m) * 60 + s) * 1000 + ms for h, m, s, ms in clocks), lines))
    return cues


def test_both_formats_are_spelled_as_players_expect(tmp_path):
    hypothesis = Hypothesis(spoken("good morning to you", 3661.5), duration=4000)
    subtitles(tmp_path / "a.srt", hypothesis), subtitles(tmp_path / "a.VTT", hypothesis)
    cue = "1\n01:01:01,500 --> 01:01:03,000\ngood morning to you\n\n"
    assert (tmp_path / "a.srt").read_text() == cue
    assert (tmp_path / "a.VTT").read_text() == "WEBVTT\n\n" + cue.replace(",", ".")


def test_a_cue_ends_at_a_pause_and_its_lines_are_even(tmp_path):
    first, second = "it was the best of times it was the worst of times", "it was the age of wisdom"
    words = spoken(first) + spoken(f"{second} it was the age of foolishness", 3.75)
    assert [lines for *_, lines in subtitles(tmp_path / "a.srt", Hypothesis(words))] == [
        ["it was the best of times", "it was the worst of times"],
        [f"{second} it", "was the age of foolishness"],
    ]


@pytest.mark.parametrize("seed", range(10))
def test_any_speech_keeps_its_words_within_the_limits(tmp_path, seed):
    rng, words, now = random.Random(seed), [], 0.0
    for _ in range(300):
        now += rng.choice([0] * 12 + [0.05, 0.2, 0.5, 3, -0.01 * bool(now)])
        length = rng.choice([0, 0.1, 0.2, 0.3, 0.4, 0.9]) * (1 + seed % 3)
        words.append(Span("x" * rng.choice([1, 2, 3, 4, 5, 7, 12, 30]), now, now + length))
        now += length
    cues = subtitles(tmp_path / "a.srt", Hypothesis(tuple(words), duration=now + 5))
    assert " ".join(" ".join(lines) for *_, lines in cues).split() == [w.text for w in words]
    assert all(len(lines) <= 2 and max(map(len, lines)) <= 42 for *_, lines in cues)
    assert all(0 < end - start <= 7000 for start, end, _ in cues)
    for (start, end, _), (following, *_) in pairwise(cues):
        assert end == following or (end < following and end - start >= 1000)


def test_unknown_words_are_an_ellipsis_and_no_cue_of_their_own(tmp_path):
    words = spoken("call <unk> <UNK> now") + spoken("<unk>", 9)
    assert subtitles(tmp_path / "a.vtt", Hypothesis(words)) == [(0, 1200, ["call … now"])]


def test_a_stream_is_numbered_straight_through_and_never_overlaps(tmp_path):
    parts = [("yes", 0, 0.8), ("", 0, 0.8), ("no", 0.7, 5)]
    stream = [Hypothesis(spoken(text, start), duration=end) for text, start, end in parts]
    assert subtitles(tmp_path / "a.srt", *stream) == [(0, 800, ["yes"]), (800, 1800, ["no"])]


@pytest.mark.parametrize(
    ("name", "read"),
    [("a.vtt", html.unescape), ("a.srt", lambda text: unicodedata.normalize("NFKC", text))],
)
def test_words_stay_text(tmp_path, name, read):
    ((*_, lines),) = subtitles(tmp_path / name, Hypothesis(spoken(" ".join(AWKWARD))))
    text = " ".join(lines)
    assert read(text).split() == AWKWARD and not set("<>") & set(text)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_ffmpeg_finds_no_markup_in_subrip(tmp_path):
    ((*_, lines),) = subtitles(tmp_path / "a.srt", Hypothesis(spoken(" ".join(AWKWARD))))
    command = ["ffmpeg", "-v", "error", "-i", tmp_path / "a.srt", "-c:s", "text", "-f", "srt", "-"]
    assert subprocess.check_output(command).decode().strip().splitlines()[2:] == lines
