"""An utterance, and what a corpus layout reports about one."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wfst_asr.data.audio import read_audio, read_blocks, read_header
from wfst_asr.errors import FileError


@dataclass(frozen=True)
class Utterance:
    """A stretch of audio, in seconds, with its raw transcript and the place that gave it."""

    id: str
    speaker: str
    path: Path
    start: float = 0.0
    end: float | None = None
    text: str | None = None
    origin: str = ""
    # A shell command that writes the audio. The path is then the wav.scp that holds it.
    command: str | None = None

    def read(self, rate: int) -> np.ndarray:
        """Mono float32 samples on the 16-bit scale, at the given rate."""
        return read_audio(self._name(), rate, self.start, self.end, content=self._output())

    def sample_rate(self) -> int:
        """The rate that the audio was recorded at."""
        return read_header(self._name(), content=self._output())[0]

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """What ``read`` gives, a few seconds at a time."""
        return read_blocks(self._name(), rate, self.start, self.end, content=self._output())

    def seconds(self) -> float:
        """How long it claims to be. 0 if that cannot be told without spending or running it."""
        if self.end is not None:
            return self.end - self.start
        if self.command is None:
            with suppress(FileError, OSError):  # a fault is reported when the audio is read
                return read_header(self.path)[1] - self.start if Path(self.path).is_file() else 0
        return 0

    def _name(self) -> Path | str:
        return self.path if self.command is None else f'{self.path}: output of "{self.command}"'

    def _output(self) -> bytes | None:
        if self.command is None:
            return None
        done = subprocess.run(
            self.command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
            failure = f'the command "{self.command}" failed with status {done.returncode}'
            raise FileError(self.path, ": ".join([failure, *said]))
        return done.stdout


@dataclass
class Entry:
    """An utterance as a layout found it: perhaps unusable, and with names not yet unique.

    The homes are the absolute paths within which its ID and its speaker's name mean one thing.
    An empty speaker means that the utterance is its own.
    """

    utterance: Utterance
    home: Path
    speaker_home: Path
    audio_fault: FileError | None = None
    text_fault: FileError | None = None
