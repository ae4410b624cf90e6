"""pywrapfst has wheels for one platform. Elsewhere, most things work and the rest say why not."""

import subprocess
import sys
from pathlib import Path

import pytest
from builders import written

import wfst_asr

ADVICE = "conda install -c conda-forge pynini"


@pytest.fixture(autouse=True)
def blocked(tones, monkeypatch):
    monkeypatch.setitem(sys.modules, "pywrapfst", None)


def test_every_public_name_and_command_loads(command_on_path):
    script = """
import importlib, sys
sys.modules["pywrapfst"] = sys.modules["pynini"] = None
from wfst_asr import *
from wfst_asr.cli import COMMANDS
for name in COMMANDS: importlib.import_module(f"wfst_asr.cli.{name}_command")
"""
    assert subprocess.call([sys.executable, "-c", script]) == 0


def test_training_graphs_from_arpa_or_phrases_and_decoding_need_none(run, texts):
    written(Path("phrases.txt"), "\n".join(texts.values()))
    heard = "".join(f"{name} {text}\n" for name, text in texts.items())
    assert run("train speech --lexicon lexicon.txt --recipe mono --jobs 1 --out new")[0] == 0
    assert run("graph --model model --lm lm.arpa --out built")[0] == 0
    for source in ("--graph graph", "--graph built", "--grammar phrases.txt"):
        assert run(f"decode --model model {source} speech --lattices lat")[:2] == (0, heard)
    assert run("rescore lat --lm lm.arpa")[0] == run("export graph graph --out HCLG")[0] == 0


def test_what_needs_it_says_how_to_get_it(run):
    for line in (
        "graph --model model --lm lm.arpa --engine openfst --out new",
        "graph --model model --lm G.txt --out new",
        "show lexicon.txt --model model --out L.dot",
    ):
        status, _, errors = run(line)
        assert status == 1 and ADVICE in errors
    lattice = wfst_asr.Recognizer("graph", "model").decode("speech/speaker0/u00.wav").lattice
    for needy in (lattice.to_fst, lambda: wfst_asr.Transducers("lm.arpa", "model").G):
        with pytest.raises(wfst_asr.WfstAsrError, match=ADVICE):
            needy()
