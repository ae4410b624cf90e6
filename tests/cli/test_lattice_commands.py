import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from wfst_asr import Calibration, Model, load_lattices, read_ctm
from wfst_asr.cli import COMMANDS

DECODE = "decode --model model --graph graph speech --beam 500 --lattice-beam 150"


@pytest.fixture
def said(run, texts):
    """The transcripts as they are printed. Their lattices are in the file `lat`."""
    assert run(f"{DECODE} --lattices lat")[0] == 0
    return "".join(f"{name} {text}\n" for name, text in texts.items())


@pytest.mark.parametrize(
    "steps",
    [
        "best lat",
        "consensus lat",
        f"{DECODE} --consensus",
        "prune lat --beam 0 --out small; best small",
        "rescore lat --lm lm.arpa --lm lm.arpa --weights 1 3 --beam 5",
        "rescore lat --model model --audio speech",
        "combine lat lat --weights 1 2",
        "best lat --out a.ctm; consensus lat --out b.ctm; combine a.ctm b.ctm",
        "export slf lat --out slf; import slf slf --out back; rescore back --lm lm.arpa",
        "oracle lat speech --out o.ctm; combine o.ctm",
    ],
)
def test_every_way_from_lattices_leads_to_what_was_said(run, said, steps):
    outcomes = [run(step) for step in steps.split(";")]
    assert {status for status, _, _ in outcomes} == {0} and outcomes[-1][1] == said


def test_json_and_ctm_carry_the_same_confidences(run, said):
    assert run("best lat --out a.json --phones")[0] == run(f"{DECODE} --out a.ctm")[0] == 0
    ctm = read_ctm("a.ctm")
    for entry in json.loads(Path("a.json").read_text()):
        values = [word.confidence for word in ctm[entry["id"]].words]
        assert [word["confidence"] for word in entry["words"]] == values
        assert min(values) > 0.5 and len(entry["phones"]) > len(values)


def test_nbest_numbers_its_sentences_and_gives_their_costs(run, said):
    name, text = said.splitlines()[0].split(" ", 1)
    first, second, *_ = run("nbest lat -n 2")[1].splitlines()
    assert first == f"{name}-1 {text}" and second.startswith(f"{name}-2 ")
    assert run("nbest lat -n 2 --out n.json")[0] == 0
    best, worse = json.loads(Path("n.json").read_text())[0]["hypotheses"]
    assert best["text"] == text and best["cost"] < worse["cost"]


def test_the_oracle_is_reported_beside_the_best_path(run, said):
    seconds = run("nbest lat -n 2")[1].splitlines()[1::2]
    Path("truth.txt").write_text("\n".join(seconds).replace("-2 ", " "))
    report = run("oracle lat truth.txt")[1]
    assert "4 lattices" in report and "oracle WER 0.00%" in report
    assert "best path WER 0.00%" not in report


def test_show_draws_one_lattice(run, said):
    assert run("show lat u00 --out u.svg")[0] == 0
    assert set(said.split()[1:4]) <= {node.text for node in ElementTree.parse("u.svg").iter()}


def test_a_models_penalty_and_calibration_reach_its_lattices(run, texts):
    calibration = Calibration(0, 0, 0, 0, 0, 0)
    replace(Model.load("model"), word_penalty=1.5, calibration=calibration).save("model")
    assert run(f"{DECODE} --lattices lat")[0] == 0
    lattice = load_lattices("lat")["u00"]
    assert lattice.word_penalty == 1.5
    assert {word.confidence for word in lattice.consensus().words} == {0.5}


def test_tune_saves_what_it_finds_in_models_and_lattices(run, said):
    assert run("best lat --acoustic-scale 0.0625 --word-penalty 0.25 --lattices other")[0] == 0
    status, report, _ = run("tune other speech --save model --save lat")
    assert status == 0 and "WER 0.00%" in report
    for tuned in Model.load("model"), load_lattices("lat")["u01"]:
        assert (tuned.acoustic_scale, tuned.word_penalty) == (0.0625, 0.25)


def test_one_bad_slf_file_does_not_lose_the_others(run, said):
    run("export slf lat --out slf")
    Path("slf/u01.slf").write_text("N=1 L=0\nI=0 t=soon\n")
    status, _, errors = run("import slf slf --out back")
    assert status == 1 and "u01.slf:2" in errors
    assert list(load_lattices("back")) == ["u00", "u02", "u03"]
    assert "needs alignments" in run("export lattices back --out back.ark")[2]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("nbest lat -n 0", 2, "1 to 1,000,000"),
        ("best lat --word-penalty nan", 2, "penalty"),
        ("show lat --out u.svg", 2, "u00"),
        ("show lat u00 --out u.dot", 2, ".svg"),
        ("rescore lat", 2, "--lm"),
        ("rescore lat --lm lm.arpa --weights 1 2", 2, "weights"),
        ("rescore lat --model model --audio speech/speaker0", 1, "no utterance of this ID"),
        ("combine lat lexicon.txt", 1, "lexicon.txt:1"),
        ("combine /dev/null /dev/null", 1, "no utterances"),
        ("tune lat lexicon.txt", 1, "no utterance ID in common"),
        ("tune lat speech --save graph", 1, "not a model or lattice"),
        ("consensus lat --out lat", 1, "not be overwritten"),
    ],
)
def test_a_wrong_request_is_explained(run, said, line, status, message):
    found, _, errors = run(line)
    assert found == status and message in errors


@pytest.mark.parametrize("command", [*COMMANDS, "import slf", "export slf"])
def test_every_command_has_help(run, command):
    status, text, _ = run(f"{command} --help")
    assert status == 0 and text.startswith(f"usage: wfst-asr {command}")


def test_decoding_to_text_loads_no_lattice_tools(texts, command_on_path):
    script = "import sys; from wfst_asr.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, *DECODE.split()], text=True)
    assert "wfst_asr.recognition.recognizer" in loaded
    assert not any(f"lattice.{name}" in loaded for name in ("consensus", "rescoring", "nbest"))
