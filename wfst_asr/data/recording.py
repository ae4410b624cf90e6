"""Opening encoded audio, wherever it lies: in a file, a Kaldi archive, a pipe or memory."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from wfst_asr.errors import FileError, StrPath

if TYPE_CHECKING:
    from soundfile import SoundFile

MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_CHANNELS = 64

# What came from the pipes whose headers were looked at, until their samples are read too.
_peeked: dict[tuple[int, int], bytes] = {}


class Recording(NamedTuple):
    path: StrPath
    content: bytes | None = None
    """If this is given, the path is only its name."""
    offset: int = 0
    """Where it starts in an archive."""

    @classmethod
    def of(cls, audio: "Recording | StrPath", peek: bool = False) -> "Recording":
        """One that can be opened many times. ``peek`` leaves a pipe's audio for the next call."""
        if isinstance(audio, Recording):
            return audio
        with _explained(audio):
            status = Path(audio).stat()
            if stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode):
                key = status.st_dev, status.st_ino
                content = _peeked.pop(key) if key in _peeked else Path(audio).read_bytes()
                if peek:
                    _peeked[key] = content
                return cls(audio, content)
            # soundfile wants to be told the format of a *.raw name.
            is_raw = Path(audio).suffix.lower() == ".raw"
            return cls(audio, Path(audio).read_bytes() if is_raw else None)

    @property
    def name(self) -> StrPath:
        return f"{self.path}:{self.offset}" if self.offset else self.path

    @contextmanager
    def open(self) -> Iterator["SoundFile"]:
        with _explained(self.name), ExitStack() as stack:
            file = stack.enter_context(self._sound_file(stack))
            if not MIN_RATE <= file.samplerate <= MAX_RATE or file.channels > MAX_CHANNELS:
                raise FileError(
                    self.name,
                    f"its header claims {file.samplerate} Hz and {file.channels} channel(s); the "
                    f"limits are {MIN_RATE} to {MAX_RATE} Hz and {MAX_CHANNELS} channels",
                )
            yield file

    def _sound_file(self, stack: ExitStack) -> "SoundFile":
        from soundfile import SoundFile

        if self.content is not None:
            file = SoundFile(io.BytesIO(self.content))
        else:
            # Opened here in any case, because libsndfile does not say why it cannot.
            stream = stack.enter_context(Path(self.path).open("rb", buffering=0))  # noqa: SIM115
            if self.offset:
                stream.seek(self.offset)
                return SoundFile(stream.fileno(), closefd=False)
            file = SoundFile(os.fsencode(self.path) if os.name == "posix" else os.fspath(self.path))
        if file.frames == 0 and file.format in ("WAV", "WAVEX"):
            file.close()
            return SoundFile(_with_open_length(self.content or Path(self.path).read_bytes()))
        return file


@contextmanager
def _explained(name: StrPath) -> Iterator[None]:
    from soundfile import LibsndfileError

    try:
        yield
    except OSError as error:
        raise FileError(name, f"cannot be read: {error.strerror}") from error
    except LibsndfileError as error:
        raise FileError(
            name,
            f"is damaged, or is not audio that can be read ({error.error_string.rstrip('.')}). "
            "To convert it: ffmpeg -i FILE converted.wav",
        ) from error


def _with_open_length(wav: bytes) -> io.BytesIO:
    """Turn the zero length that some writers to a pipe leave into "up to the end of the file"."""
    if int.from_bytes(wav[4:8], "little") + 8 != len(wav):
        wav = wav.replace(b"data\0\0\0\0", b"data\xff\xff\xff\xff", 1)
    return io.BytesIO(wav)
