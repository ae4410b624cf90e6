"""Words that look like markup, from a lexicon through the search to each kind of output."""

import html
import json
import re
import shutil
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from builders import TONE_RATE, TONE_WORDS, tone_speech, word_loop, written

WORDS = ["<b>", "R&D", "a&lt;b", "say\"so'", "-->"]
DECODE = "decode --model model --graph graph clip.wav"


@pytest.fixture(autouse=True)
def awkward(run):
    entries = zip(WORDS, TONE_WORDS.values(), strict=True)
    written(Path("lexicon.txt"), "".join(f"{word} {phones}\n" for word, phones in entries))
    written(Path("G.txt"), word_loop(WORDS))
    soundfile.write("clip.wav", tone_speech(np.random.default_rng(0), TONE_WORDS)[0], TONE_RATE)
    assert run("graph --model model --lexicon lexicon.txt --lm G.txt --out graph")[0] == 0
    assert run(f"{DECODE} --lattices lat")[1].split()[1:] == WORDS


def cue_words(text):
    cues = [cue.split("\n", 2)[2] for cue in text.removeprefix("WEBVTT").strip().split("\n\n")]
    assert not re.search("[<>]", "".join(cues))
    return " ".join(cues).split()


def textgrid_words(text):
    quoted = re.findall(r'text = "((?:[^"]|"")*)" \n', text.split('"phones"')[0])
    return [word.replace('""', '"') for word in quoted if word]


READERS = {
    "vtt": lambda text: list(map(html.unescape, cue_words(text))),
    "srt": lambda text: [unicodedata.normalize("NFKC", word) for word in cue_words(text)],
    "textgrid": textgrid_words,
    "json": lambda text: [word["word"] for word in json.loads(text)[0]["words"]],
}


def test_transcripts_keep_them_as_text(run):
    run("export slf lat --out slf"), run("import slf slf --out again")
    for line in (DECODE, "consensus lat", "best again"):
        for form, read in READERS.items():
            assert read(run(f"{line} --format {form}")[1]) == WORDS


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_drawings_keep_them_as_text(run):
    pytest.importorskip("matplotlib")
    for source in ("lat", "G.txt", "graph", "clip.wav --model model --graph graph"):
        assert run(f"show {source} --out a.svg")[0] == 0
        shown = " ".join(ElementTree.parse("a.svg").getroot().itertext())
        assert [word for word in WORDS if word not in shown] == []
