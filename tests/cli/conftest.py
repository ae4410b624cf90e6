import logging
import shlex
import shutil

import numpy as np
import pytest
from builders import TONE_WORDS, random_arpa, tone_corpus, written

from wfst_asr.cli import main


@pytest.fixture
def texts(tones, tmp_path, monkeypatch):
    """Work in a folder with a model, a graph, an LM and speech, which has these transcripts."""
    monkeypatch.chdir(tmp_path)
    for name in ("model", "graph", "G.txt", "lexicon.txt"):
        shutil.copy(tones / name, name)
    rng = np.random.default_rng(4)
    written(tmp_path / "lm.arpa", random_arpa(rng, list(TONE_WORDS), 3))
    return tone_corpus(rng, tmp_path / "speech", 4)


@pytest.fixture
def run(texts, capsys):
    """Gives (exit status, standard output, standard error)."""

    def run(line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    yield run
    logging.getLogger("wfst_asr").setLevel(logging.NOTSET)
