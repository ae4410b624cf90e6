"""Runs that are killed, and runs on several processes, end with the model of a plain run."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import pytest

from wfst_asr import FileError, Recognizer, WfstAsrError, decode_on_cluster, train_model
from wfst_asr.cli import main


def train_command(tones, out, *more):
    arguments = ["train", tones / "train", "--lexicon", tones / "lexicon.txt", "--recipe", "mmi"]
    return list(map(str, [*arguments, "--out", out, *more]))


@pytest.fixture(scope="module")
def plain(tones, tmp_path_factory):
    out = tmp_path_factory.mktemp("plain") / "model"
    assert main(train_command(tones, out)) == 0
    assert [path.name for path in out.parent.iterdir()] == ["model"]
    return out.read_bytes()


def run_until(command, text):
    """Kill the run when it prints the text. Returns all that it printed."""
    arguments = [sys.executable, "-m", "wfst_asr", *command]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        lines = []
        for line in process.stderr:
            lines.append(line)
            if text in line:
                process.kill()
    return "".join(lines)


@pytest.mark.usefixtures("command_on_path")
def test_a_run_killed_in_every_stage_resumes_and_ends_with_the_same_model(tones, plain, tmp_path):
    command = train_command(tones, tmp_path / "model")
    run_until(command, "mono pass 7/")
    for point in ("tri pass 1/", "lda pass 4/", "sat pass 13/", "mmi pass 2/", "unadapted pass 2/"):
        printed = run_until(command, point)
        assert "resuming" in printed and "mono pass 1/" not in printed
    assert main(command) == 0
    assert (tmp_path / "model").read_bytes() == plain
    assert not (tmp_path / "model.work").exists()


@pytest.mark.usefixtures("command_on_path")
def test_a_run_on_changed_transcripts_starts_afresh(tones, tmp_path):
    copy = shutil.copytree(tones, tmp_path / "tones")
    command = train_command(copy, tmp_path / "model")
    run_until(command, "mono pass 7/")
    next(copy.glob("train/*/*.txt")).write_text("bad bad bad")
    assert "mono pass 1/" in run_until(command, "mono pass")


def test_a_work_folder_with_other_files_is_left_alone(tones, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(FileError, match="holds other files"):
        train_model(tones / "train", tones / "lexicon.txt", work=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address=None,
        local_directory=str(tmp_path_factory.mktemp("workers")),
    ) as cluster:
        yield cluster


def test_decoding_on_a_cluster_gives_the_local_results(tones, cluster):
    files = tones / "graph", tones / "model"
    local = Recognizer(*files, beam=9).decode_all(tones / "train")
    remote = list(decode_on_cluster(cluster.scheduler_address, tones / "train", *files, beam=9))
    for here, there in zip(local, remote, strict=True):
        assert (here.id, here.best.words) == (there.id, there.best.words)
        assert here.best.cost == pytest.approx(there.best.cost, abs=0.01)


def test_training_on_a_cluster_gives_the_local_model_though_a_worker_is_killed(
    tones, plain, cluster, tmp_path, caplog
):
    victim, killed = next(iter(cluster.workers.values())), []

    def kill_midway():
        deadline = time.monotonic() + 120
        while "lda pass 3/" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.02)
        killed.append(os.kill(victim.pid, signal.SIGKILL))

    killer = threading.Thread(target=kill_midway)
    killer.start()
    status = main(
        train_command(tones, tmp_path / "model", "--scheduler", cluster.scheduler_address)
    )
    assert (status, killed) == (0, [None])
    assert (tmp_path / "model").read_bytes() == plain


def test_an_address_that_is_no_scheduler_is_an_error(tones):
    pytest.importorskip("distributed")
    with pytest.raises(WfstAsrError, match="has no Dask scheduler"):
        train_model(tones / "train", tones / "lexicon.txt", scheduler="nonsense://here")
