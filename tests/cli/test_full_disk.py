"""A write that fails, at any point and in either of two outputs, changes nothing."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from wfst_asr import atomic

DECODE = "decode --model model --graph graph speech"
WRITERS = [
    "train speech --recipe mono --jobs 1 --out new/a",
    "adapt --model model speech --jobs 1 --out new/a",
    "graph --model model --lm G.txt --out new/a",
    f"{DECODE} --out new/a.json --lattices new/b",
    "decode --model model --graph graph speech/speaker0/u00.wav --out new/a.srt",
    "align --model model speech --out new/a.ctm",
    "features --model model speech --out new/a.scp",
    "rescore lat --lm lm.arpa --out new/a.txt --lattices new/b",
    "consensus lat --out new/a.ctm --lattices new/b",
    "nbest lat --out new/a.json",
    "oracle lat speech --out new/a.txt",
    "prune lat --beam 1 --out new/a",
    "combine lat lat --out new/a.txt",
    "export graph graph --out new/a",
    "export lattices lat --out new/a.gz",
    "import slf slf --out new/a",
    "show lat u00 --out new/a.svg",
    "lm train lexicon.txt --out new/a.xz",
    "lm compile lm.arpa --out new/a",
    "g2p train lexicon.txt --out new/a",
]


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def results():
    """The same bytes in another file would still be a replacement."""
    files = (path for path in Path("new").iterdir() if path.suffix != ".work")
    return {path: (path.stat().st_ino, path.read_bytes()) for path in files}


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk_leaves_the_earlier_results_and_names_the_file(run, line):
    run(f"{DECODE} --lattices lat"), run("export slf lat --out slf")
    assert run(line)[0] == 0
    earlier = results()
    for size in {0, *(len(data) - 1 for _, data in earlier.values())}:
        with files_of_at_most(size):
            status, _, errors = run(line)
        assert status == 1 and results() == earlier
        assert "File too large" in errors and "error: File too large" not in errors
    assert run(line)[0] == 0 and results().keys() == earlier.keys()


@pytest.mark.parametrize("is_nameless", [True, False])
@pytest.mark.parametrize(
    "line",
    [
        f"{DECODE} --out new/a.json --lattices new/b",
        "features --model model speech --out new/a.scp",
        "export graph graph --out new/a",
    ],
)
def test_two_outputs_are_replaced_together(run, monkeypatch, line, is_nameless):
    if not is_nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    run(line)
    earlier, synced = results(), []

    def fail_the_second(descriptor):
        if synced:
            raise OSError(28, "No space left on device")
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fail_the_second)
    assert run(line)[0] == 1 and results() == earlier


def test_a_kill_leaves_the_earlier_file_and_no_other(tmp_path, command_on_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        pytest.skip("needs a file system that has files without names")
    (tmp_path / "a").write_text("earlier")
    script = (
        "import os; from wfst_asr.storage import replacing\n"
        "with replacing('a') as file: file.write(bytes(10**5)); os.kill(os.getpid(), 9)"
    )
    assert subprocess.call([sys.executable, "-c", script], cwd=tmp_path) == -signal.SIGKILL
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_private_result_stays_private(run):
    Path("out.txt").touch(0o600)
    assert run(f"{DECODE} --out out.txt")[0] == 0
    assert Path("out.txt").stat().st_mode & 0o777 == 0o600


def test_nothing_is_written_after_an_interrupt_that_was_swallowed(run):
    atomic.abandoned.set()
    try:
        assert run(f"{DECODE} --out out.txt")[0] == 1 and not Path("out.txt").exists()
    finally:
        atomic.abandoned.clear()
