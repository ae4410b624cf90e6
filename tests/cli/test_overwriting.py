"""An output takes the place of an earlier result, and of nothing else."""

import shutil
import subprocess
from pathlib import Path

import pytest
from builders import written

DECODE = "decode --model model --graph graph"
AUDIO = "speech/speaker0/u00.wav"
WRITERS = [
    "train speech --recipe mono --jobs 1 --out OUT",
    "adapt --model model speech --out OUT",
    "graph --model model --lm lm.arpa --out OUT",
    f"{DECODE} speech --out OUT",
    f"{DECODE} speech --lattices OUT",
    "align --model model speech --format ctm --out OUT",
    "features --model model speech --out OUT",
    "rescore lat --lm lm.arpa --out OUT",
    "best lat --out OUT",
    "nbest lat --out OUT",
    "oracle lat speech --out OUT",
    "prune lat --beam 1 --out OUT",
    "combine lat lat --out OUT",
    "export graph graph --out OUT",
    "export lattices lat --out OUT",
    "lm train G.txt --out OUT",
    "lm compile lm.arpa --out OUT",
    "g2p train lexicon.txt --out OUT",
]


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(run):
    run(f"{DECODE} speech --lattices lat")

    def refused(line):
        before = contents()
        status, _, errors = run(line)
        assert status and contents() == before, line
        return errors

    return refused


@pytest.mark.parametrize("victim", [AUDIO, "speech/speaker0/u00.txt", "speech", "data/text"])
def test_no_command_writes_over_a_corpus(refused, victim):
    Path("data").mkdir()
    written(Path("data/wav.scp"), f"u00 {AUDIO}\n"), written(Path("data/text"), "u00 bad\n")
    for line in WRITERS:
        assert victim in refused(line.replace("OUT", victim))


def test_no_command_writes_over_its_input(refused, run):
    run(f"{DECODE} speech --out a.ctm"), run("features --model model speech --out data/feats.scp")
    written(Path("speech/speaker0/u00.txt"), "u00 bad")
    Path("link").symlink_to("lexicon.txt")
    for line in [
        "adapt --model model speech --out model",
        "prune lat --beam 1 --out ./lat",
        "combine a.ctm a.ctm --out a.ctm",
        "rescore lat --lm lm.arpa --out lm.arpa",
        "align --model model --lexicon lexicon.txt speech --out link --format txt",
        "align --model model speech --out speech/speaker0/u00.txt",
        "features --model model data --out data/feats.scp",
        f"{DECODE} data/feats.scp --out data/feats.scp",
        f"{DECODE} data --out data/feats.scp",
        "train speech --out new --work new",
    ]:
        refused(line)


def test_a_file_that_the_user_did_not_name_is_kept(refused):
    Path("slf").mkdir()
    for name, line in [
        ("feats.ark", "features --model model speech --out feats.scp"),
        ("HCLG.fst.words.txt", "export graph graph --out HCLG.fst"),
        ("slf/u02.slf", "export slf lat --out slf"),
    ]:
        written(Path(name), "VERSION=1.0\nmy own notes\n")
        assert name in refused(line)


def test_every_command_replaces_its_own_earlier_result(run):
    run(f"{DECODE} speech --lattices lat")
    shutil.copy(AUDIO, "clip.wav")
    for line in [
        *(line.replace("OUT", f"out{number}.x") for number, line in enumerate(WRITERS[2:])),
        f"{DECODE} clip.wav --out clip.txt",
        f"{DECODE} clip.wav --out clip.gz",
        "features --model model speech --out feats.scp",
        "export lattices lat --out lat.gz",
        "export slf lat --out slf",
        "lm train G.txt --out lm.xz",
        "show lat u00 --out a.svg",
        "show G.txt --out a.dot",
    ]:
        assert [run(line)[0], run(line)[0]] == [0, 0], line


def test_a_file_that_the_shell_appends_to_keeps_its_start(texts, command_on_path):
    written(Path("log"), "earlier\n")
    subprocess.run(f"wfst-asr {DECODE} {AUDIO} --out /dev/stdout >>log", shell=True, check=True)
    assert Path("log").read_text() == f"earlier\nu00 {texts['u00']}\n"
