"""An utterance, and what a corpus layout reports about one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from wfst_asr.data.audio import read_audio, read_blocks, read_header
from wfst_asr.data.commands import CommandRunner
from wfst_asr.data.recording import Recording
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
    offset: int = 0
    """Where the audio starts, if the path is that of a Kaldi archive."""
    segment_origin: str = ""
    runner: CommandRunner | None = field(default=None, repr=False, compare=False)

    def read(self, rate: int) -> np.ndarray:
        """Mono float32 samples on the 16-bit scale, at the given rate."""
        with self._naming_segment():
            return read_audio(self._audio(), rate, self.start, self.end)

    def sample_rate(self) -> int:
        """The rate that the audio was recorded at."""
        return read_header(self._audio())[0]

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """What ``read`` gives, a few seconds at a time."""
        with self._naming_segment():
            yield from read_blocks(self._audio(), rate, self.start, self.end)

    def seconds(self) -> float:
        """How long it claims to be, or 0 if it has a fault, which reading it will report."""
        if self.end is not None:
            return self.end - self.start
        with suppress(FileError):
            return read_header(self._audio())[1] - self.start
        return 0

    def _audio(self) -> Recording | Path:
        if self.command is not None:
            output = (self.runner or CommandRunner()).output(self.command, self.path)
            return Recording(f'{self.path}: output of "{self.command}"', output)
        return Recording(self.path, offset=self.offset) if self.offset else self.path

    @contextmanager
    def _naming_segment(self) -> Iterator[None]:
        try:
            yield
        except FileError as error:
            if not self.segment_origin:
                raise
            raise FileError(self.segment_origin, str(error)) from error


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
