"""Raw samples from standard input or the microphone, and partial results on a terminal."""

import logging
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from wfst_asr.cli import interrupts
from wfst_asr.errors import OptionError, WfstAsrError
from wfst_asr.lattice.result import Result
from wfst_asr.recognition.stream import Stream

log = logging.getLogger(__name__)

_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"ID3\3", b"ID3\4")


def standard_input() -> Iterator[bytes]:
    if sys.stdin.isatty():
        raise OptionError('"-" reads raw samples from a pipe, but standard input is a terminal')
    stream: Any = sys.stdin.buffer
    if (head := stream.read(4)) in _SIGNATURES:
        raise OptionError(
            'standard input is an audio file with a header, and "-" takes raw samples. Give '
            "/dev/stdin in its place, or convert it: ffmpeg -i FILE -f s16le -ac 1 -ar 16000 -"
        )
    yield head
    yield from iter(lambda: stream.read1(1 << 16), b"")


def microphone(rate: int) -> Iterator[bytes]:
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise WfstAsrError(
            f'the microphone needs the "microphone" extra and the PortAudio library: {error}'
        ) from None
    from queue import SimpleQueue

    chunks: SimpleQueue[bytes] = SimpleQueue()  # so that none is lost while an utterance is decoded
    try:
        with sounddevice.RawInputStream(
            rate, channels=1, dtype="int16", callback=lambda data, *_: chunks.put(bytes(data))
        ):
            log.info("listening; Ctrl-C stops")
            while True:
                yield chunks.get()
    except sounddevice.PortAudioError as error:
        raise WfstAsrError(f"the microphone cannot be opened at {rate} Hz: {error}") from None


def live_results(stream: Stream, chunks: Iterator[bytes]) -> Iterator[Result]:
    """Ctrl-C ends the audio as the end of a pipe does, so all that was said is written."""
    shows = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)

    def show(text: str) -> None:
        if shows:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{text[-width:]}", end="", file=sys.stderr, flush=True)

    interrupts.spare_next()
    try:
        for chunk in chunks:
            with interrupts.deferred() as caught:
                if results := stream.feed(chunk):
                    show("")
                yield from results
                show(stream.partial)
            if caught:
                break
    except KeyboardInterrupt:
        pass
    show("")
    yield from stream.finish()
