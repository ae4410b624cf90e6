import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from builders import TONE_WORDS, written

from wfst_asr import G2p, NgramModel, Transducers, load_lattices

CLIP = "speech/speaker0/u00.wav"


@pytest.mark.parametrize(
    "how", ["--graph graph", "--text '{}'", "--graph graph --end 99", "--grammar g"]
)
def test_audio_is_shown_with_its_words(run, texts, how):
    pytest.importorskip("matplotlib")
    written(Path("g"), "\n".join(texts.values()))
    assert run(f"show {CLIP} --model model {how.format(texts['u00'])} --out a.svg")[0] == 0
    shown = [node.text for node in ElementTree.parse("a.svg").iter()]
    assert [word for word in shown if word in TONE_WORDS] == texts["u00"].split()
    assert "phones" in shown and ("confidence" in shown) == ("--text" not in how)


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("graph", "/0>1/"),
        ("G.txt", " bad "),
        ("rules --model model", " cab / 0.69 "),
        ("--grammar rules --model model --part L", "c_B : cab"),
        ("lm.arpa", " bad / "),
        ("L.fst", "b_B : bad"),
        ("lexicon.txt --model model", "b_B : bad"),
        ("G.txt --model model --part l", "c_B : cab"),
        ("lm.arpa --model model --part HCLG", "/2>end/"),
        ("--text 'Bad, cab!' --model model --part C", "#start : b_B"),
        ("lexicon.txt --text bad --model model --part H", " a_I/1>2/"),
    ],
)
def test_a_file_is_drawn_as_what_it_is(run, line, label):
    written(Path("rules"), "#JSGF V1.0; grammar g; public <a> = bad | cab;")
    Transducers("G.txt", "model").L.write("L.fst")
    assert run(f"show {line} --out a.dot")[0] == 0
    assert label in Path("a.dot").read_text()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("show --out a.png", 2, "name a FILE"),
        ("show model --out a.jpg", 2, ".png"),
        ("show model --part H --out a.png", 2, "--part does not apply"),
        ("show graph --part L --out a.dot", 2, "HCLG alone"),
        ("show --text zebra --model model --out a.dot", 1, "zebra"),
        ("show missing --out a.png", 1, "missing"),
        ("show many.txt --out a.png", 1, "too large"),
        (f"show {CLIP} --model model --graph graph --start 99 --out a.png", 1, "too short"),
        ("info lexicon.txt", 1, "none of the files"),
        ("info missing", 1, "No such file"),
    ],
)
def test_a_wrong_request_is_explained(run, line, status, message):
    written(Path("many.txt"), "".join(f"w{number} AH\n" for number in range(1001)))
    found, _, errors = run(line)
    assert found == status and message in errors and not list(Path().glob("a.*"))


def test_info_describes_every_kind_of_file(run, texts):
    run("decode --model model --graph graph speech --lattices lat")
    NgramModel.load("lm.arpa").save("lm")
    G2p.train("lexicon.txt").save("g2p")
    model, graph, lattices, lm, g2p = (
        json.loads(run(f"info {name} --json")[1]) for name in ("model", "graph", "lat", "lm", "g2p")
    )
    assert model["fingerprint"] == graph["fingerprint"] == lattices["fingerprint"]
    assert model["words"] == graph["words"] == len(TONE_WORDS) + 1
    assert (model["training_utterances"], lm["order"], lattices["ids"]) == (24, 3, list(texts))
    seconds = sum(lattice.duration for lattice in load_lattices("lat").values())
    assert lattices["seconds"] == pytest.approx(seconds) and "z" in g2p["letters"]
    assert "english.model" in run("info")[1]
