"""Long runs and many threads leave nothing behind, and change no result.

WFST_ASR_SOAK=10000 sets the number of utterances, for a longer run.
"""

import ctypes
import gc
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import TONE_RATE, tone_corpus, tone_talk

from wfst_asr import Recognizer, build_graph, train_model

UTTERANCES = int(os.environ.get("WFST_ASR_SOAK", 128))
THREADS, CLIPS = 8, 16

pytestmark = pytest.mark.skipif(
    not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs Linux and glibc"
)


class Heap(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_size_t * 10),)


def resources():
    """(what must stay the same, Python's blocks, the bytes that malloc has handed out)."""
    gc.collect()
    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = Heap
    sizes, folders = measure().sizes, ("/proc/self/fd", tempfile.gettempdir())
    counts = threading.active_count(), *(len(list(Path(each).iterdir())) for each in folders)
    return counts, sys.getallocatedblocks(), sizes[4] + sizes[7]


def heard(result):
    return result.id, result.words, result.lattice.arcs.tobytes()


@pytest.fixture(scope="module")
def recognizer(tones):
    """Speaker-adaptive, so that every pass is made."""
    model = train_model(tones / "train", tones / "lexicon.txt", "sat", jobs=1)
    return Recognizer(build_graph(tones / "G.txt", model), model)


def in_threads(function, items, jobs):
    if jobs == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(function, items))


def files(recognizer, folder):
    paths = sorted(folder.rglob("u*.wav"))
    return CLIPS, lambda jobs: in_threads(lambda path: heard(recognizer.decode(path)), paths, jobs)


def batches(recognizer, folder):
    return CLIPS, lambda jobs: list(map(heard, recognizer.decode_all(folder, jobs)))


def streams(recognizer, folder):
    def listen(path):
        chunks = np.array_split(soundfile.read(path)[0], 3)
        recognizer.stream(TONE_RATE).feed(chunks[0])  # one that is never finished
        return list(map(heard, recognizer.stream(TONE_RATE).results(chunks)))

    paths = sorted(folder.rglob("u*.wav"))[:THREADS]
    return 3 * CLIPS, lambda jobs: in_threads(listen, paths, jobs)


def long_recordings(recognizer, folder):
    samples, _ = tone_talk(np.random.default_rng(0), ["bad cab ad dab cad"] * 75, pause=0.5)
    soundfile.write(path := folder / "long.wav", samples, TONE_RATE)
    return 120, lambda jobs: list(map(heard, recognizer.decode_all(path, jobs)))


@pytest.mark.parametrize("work", [files, batches, streams, long_recordings])
def test_threads_give_one_thread_s_results_and_leak_nothing(
    recognizer, work, tmp_path, monkeypatch
):
    tone_corpus(np.random.default_rng(1), tmp_path / "speech", CLIPS)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    size, run = work(recognizer, tmp_path / "speech")
    expected = run(1)
    assert expected and run(THREADS) == expected
    readings = [resources()]
    for _ in range(2):
        for _ in range(max(UTTERANCES // size // 2, 1)):
            assert run(THREADS) == expected
        readings.append(resources())
    counts, blocks, sizes = zip(*readings, strict=True)
    print(f"growth in each half: {np.diff(blocks)} blocks, {np.diff(sizes)} bytes")
    # A leak grows in both halves, and a table of Python's own that is resized in only one.
    assert len(set(counts)) == 1 and min(np.diff(blocks)) < 300 and min(np.diff(sizes)) < 50_000
