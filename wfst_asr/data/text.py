"""Files, plain or compressed, as bytes and as numbered lines of text."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from wfst_asr import storage
from wfst_asr.errors import FileError, StrPath

MAX_LINE_LENGTH = 10_000_000

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
# The quick settings: the default ones take several times longer to save a tenth of the size.
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 3, file, mtime=0),
    ".xz": lambda file: lzma.LZMAFile(file, "wb", preset=1),  # noqa: SIM115
    ".bz2": lambda file: bz2.BZ2File(file, "wb"),
}
_FIELD = re.compile(r"\S+", re.ASCII)
# Bytes that are not UTF-8 arrive as lone surrogates, so that the error can name their line.
_UNDECODED = re.compile("[\udc80-\udcff]")


@contextmanager
def open_bytes(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file, decompressing by its extension. A failed read in the block is a FileError."""
    try:
        with _OPENERS.get(Path(path).suffix.lower(), open)(path, "rb") as stream:
            yield stream
    except EOFError as error:
        raise FileError(path, "is truncated: the compressed data stops early") from error
    except (OSError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
        raise FileError(path, f"cannot be read: {cause}") from error


@contextmanager
def writing_bytes(path: StrPath) -> Iterator[BinaryIO]:
    """Write a file whole or not at all, compressing by its extension."""
    with storage.replacing(path) as file:
        compressor = _COMPRESSORS.get(Path(path).suffix.lower(), nullcontext)
        with compressor(file) as stream:
            yield stream


def read_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """The number and the stripped NFC text of each line of a UTF-8 file that is not blank."""
    with (
        open_bytes(path) as stream,
        io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as text,
    ):
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if "\0" in line or (not line.isascii() and _UNDECODED.search(line)):
                raise FileError(path, "is not UTF-8 text; save the file as UTF-8", number)
            if len(line) > MAX_LINE_LENGTH and not line.endswith("\n"):
                problem = f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters"
                raise FileError(path, problem, number)
            # Files joined with cat keep their byte-order marks, at the start of later lines.
            if line := line.removeprefix("\ufeff").strip():
                yield number, unicodedata.normalize("NFC", line)


def split_fields(line: str) -> list[str]:
    """Split at ASCII white space only, so that a no-break space stays inside its word."""
    return line.split() if line.isascii() else _FIELD.findall(line)
