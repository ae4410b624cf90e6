"""Runs the examples of each page, in order, in a folder with stand-ins for the files they name.

A new example that names a new file needs it in ``STAND_INS``. The tutorial has a test of its own.
"""

import gzip
import io
import json
import logging
import re
import shlex
import shutil
import subprocess
from glob import glob
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile
from builders import written
from ctc_samples import TOKENS, posteriors
from kaldi_samples import kaldi_system

import wfst_asr
from wfst_asr import cli
from wfst_asr.acoustic.model import BUNDLED_MODEL
from wfst_asr.graph import bundled

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "graphs" / "commands"
CLIP, SAID = EXAMPLE / "synthetic-speech.flac", (EXAMPLE / "synthetic-speech.txt").read_text()
TEXT = f"{SAID}turn off the radio\nopen the garden door\nthe bad cab\ntoday is sunny\nmonday\n"

# These need a network, a device or a cluster. The flags of our own commands are still checked.
OUT_OF_REACH = re.compile(r"facebook/|--microphone|sounddevice|tcp://")
RUNNABLE = ("wfst-asr", "graphs/commands/build.sh", "ffmpeg")

# A file that is made below, and the names under which the pages know it.
STAND_INS = {
    "clip.wav": "talk.wav my-speech/clip.wav",
    "clip.flac": "synthetic-speech.flac",
    "talk.mp3": "talk.mp4 lecture.mp3 talks/a.mp3 talks/b.mp3",
    "talk.txt": "my-speech/clip.txt",
    "corpus": "speech test books interviews",
    "text.txt": "notes.txt held-out.txt test.txt",
    "large.arpa": "small.arpa",
    "lm.arpa.gz": "words.arpa.gz",
    "lexicon.txt": "held_out.txt data/local/dict/lexicon.txt",
    "data/dev": "data/train",
    "my.model": "general.model",
    "my.graph": "small.graph",
    "my.lattices": "lat",
}


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.finditer(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [(each[1], each[2], text.count("\n", 0, each.start(2))) for each in found]


PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
PAGES = [page for page in PAGES if blocks(page) and page != "docs/tutorial.md"]


def copy(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if Path(source).is_dir() else shutil.copy)(source, target)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        samples, rate = soundfile.read(CLIP)
        copy(ROOT / "graphs", "graphs"), copy(BUNDLED_MODEL, "my.model")
        copy(EXAMPLE / "lexicon.txt", "."), copy(EXAMPLE / "grammar.txt", ".")
        for name in ("clip.wav", "clip.flac", "talk.mp3", "corpus/a/one.wav", "corpus/b/two.wav"):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(name, samples, rate)
        for name, text in {
            "talk.txt": SAID,
            "corpus/a/one.txt": SAID,
            "corpus/b/two.txt": SAID,
            "data/dev/wav.scp": "one corpus/a/one.wav\ntwo corpus/b/two.wav\n",
            "data/dev/text": f"one {SAID}two {SAID}",
            "text.txt": TEXT,
            "words.txt": "kitten\n",
            "names.txt": "Zorblat\n",
            "phrases.txt": "kitchen lights\n",
        }.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            written(Path(name), text)
        lm = wfst_asr.train_lm("text.txt")
        for name in ("large.arpa", "lm.arpa.gz", "general.arpa.xz"):
            lm.write_arpa(name)
        wfst_asr.build_graph("large.arpa").save("my.graph")
        wfst_asr.build_graph("grammar.txt", lexicon="lexicon.txt").save("commands.graph")
        lattice = wfst_asr.Recognizer("my.graph").decode("clip.wav").lattice
        wfst_asr.save_lattices("my.lattices", {"ID": lattice})
        for source, names in STAND_INS.items():
            for name in names.split():
                copy(source, name)
    return folder


def prepare_kaldi(request):
    request.getfixturevalue("kaldi")
    kaldi_system(Path.cwd(), 0)
    Path("exp/tri").rename("exp/tri2")
    (
        copy("HCLG.fst", "exp/tri2/graph/HCLG.fst"),
        copy("data/lang/words.txt", "exp/tri2/graph/words.txt"),
    )
    Path("exp/tri2/decode").mkdir()
    Path("exp/tri2/decode/lat.1.gz").write_bytes(gzip.compress(Path("lat.ark").read_bytes()))
    Path("lm.arpa.gz").write_bytes(gzip.compress(Path("lm.arpa").read_bytes()))


def prepare_ctc(request):
    written(Path("vocab.json"), json.dumps({token: n for n, token in enumerate(TOKENS)}))
    Path("posteriors").mkdir()
    np.save("posteriors/one.npy", posteriors("_bad|_cab_"))


def variables():
    """What the pages leave to the reader."""
    samples, model = soundfile.read(CLIP, dtype="float32")[0], wfst_asr.Model.load()
    return {
        "wfst_asr": wfst_asr,
        "samples": samples,
        "chunks": np.array_split(samples, 10),
        "blocks": [model.emissions.scorer(model.pipeline(32768 * samples))],
        "log_posteriors": posteriors("_bad|_cab_"),
    }


def run_command(command):
    program, *arguments = shlex.split(command, comments=True) or [""]
    if program == "wfst-asr" and OUT_OF_REACH.search(command):
        cli._parser(arguments).parse_args(arguments)
    elif program not in RUNNABLE or OUT_OF_REACH.search(command) or not shutil.which(program):
        return
    elif program != "wfst-asr":
        first, _, rest = command.partition(" | ")
        output = io.BytesIO(subprocess.check_output(shlex.split(first, comments=True)))
        with mock.patch("sys.stdin", io.TextIOWrapper(output)):
            run_command(rest)
    else:
        arguments = [name for each in arguments for name in sorted(glob(each)) or [each]]  # noqa: PTH207
        assert cli.main(arguments + ["--epochs", "1"] * ("hybrid" in arguments)) == 0, command


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, prepared, tmp_path, monkeypatch, command_on_path, request):
    text = (ROOT / page).read_text(encoding="utf-8")
    for need, sign in {"torch": "--recipe hybrid --out", "matplotlib": ".png"}.items():
        if any(sign in code for _, code, _ in blocks(page)):
            pytest.importorskip(need)
    if "--out G.svg" in text and not shutil.which("dot"):
        pytest.skip("needs Graphviz's dot")
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work"))
    # The real one takes a while to build a graph of.
    monkeypatch.setattr(bundled, "BUNDLED_LM", prepared / "general.arpa.xz")
    request.addfinalizer(lambda: logging.getLogger("wfst_asr").setLevel(logging.NOTSET))
    if prepare := {"docs/kaldi.md": prepare_kaldi, "docs/ctc.md": prepare_ctc}.get(page):
        prepare(request)
    names = variables()
    for language, code, line in blocks(page):
        if language == "sh":
            for command in re.split(r"\n| && ", code.replace("\\\n", "")):
                run_command(command)
            continue
        code = code.replace('"Hello, world!"', repr(SAID))  # what the stand-in for clip.wav says
        compiled = compile("\n" * line + code, ROOT / page, "exec")
        if not OUT_OF_REACH.search(code):
            exec(compiled, names)
