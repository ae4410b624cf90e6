"""Audio files, alone and in a Kaldi archive."""

import numpy as np
import soundfile
from fuzz.harness import Target

from wfst_asr.data.utterance import Utterance

KINDS = [
    ("WAV", "PCM_16", 1),
    ("WAV", "FLOAT", 2),
    ("WAV", "ULAW", 1),
    ("WAVEX", "PCM_24", 2),
    ("AIFF", "PCM_S8", 1),
    ("FLAC", "PCM_16", 1),
    ("NIST", "PCM_16", 1),
]


def seeds(folder):
    for number, (container, subtype, channels) in enumerate(KINDS):
        samples = np.sin(np.arange(8 * channels)).reshape(-1, channels) / 4**number
        soundfile.write(path := folder / str(number), samples, 8000, subtype, format=container)
        yield path
    (path := folder / "wav.ark").write_bytes(2 * (b"u " + (folder / "0").read_bytes()))
    yield path


def use(path):
    utterance = Utterance("u", "u", path, offset=2 * (path.suffix == ".ark"))
    samples = utterance.read(8000) if path.name != "2" else np.hstack(list(utterance.blocks(8000)))
    assert np.isfinite(samples).all()


TARGETS = [Target("audio", seeds, use, [b"data", b"fmt ", b"LIST", b"RF64", b"RIFX"])]
