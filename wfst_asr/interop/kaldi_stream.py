"""Kaldi's serialisation: tokens, numbers, vectors and matrices, in binary or in text."""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wfst_asr.data.text import is_compressed, open_bytes
from wfst_asr.errors import FileError, StrPath

_TOKEN = re.compile(rb"\s*(\S{1,1024})(?:\s|\Z)")
_BRACKETS = re.compile(rb"\s*\[([^\]]*)\]")
_END = re.compile(rb"\s*\Z")
_BLANK_LINE = re.compile(rb"[ \t\r]*(?:\n|\Z)")
_FLOATS = {"F": "<f4", "D": "<f8"}


def read_bytes(path: StrPath) -> bytes | mmap.mmap:
    """A file's contents, mapped unless it is compressed."""
    with open_bytes(path) as stream:
        if is_compressed(path) or not Path(path).stat().st_size:
            return stream.read()
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _integer(text: str | bytes) -> int:
    if not -(2**31) <= (value := int(text)) < 2**31:
        raise ValueError("an integer does not fit 32 bits")
    return value


class KaldiStream:
    """Reads onward from ``position``. Contents that make no sense raise ValueError."""

    def __init__(self, data: bytes | mmap.mmap, path: StrPath, position: int = 0) -> None:
        self.data, self.path, self.position, self.binary = data, path, position, False

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        """Read one object, turning faults into errors that say where they are."""
        self.binary = self.data[self.position : self.position + 2] == b"\0B"
        self.position += 2 * self.binary
        try:
            yield
        except (ValueError, LookupError, OverflowError, RecursionError, struct.error) as error:
            problem = f"is not {what}, or is damaged: {error}"
            if self.binary:
                raise FileError(self.path, f"{problem} (at byte {self.position})") from None
            line = 1 + self.data[: self.position].count(b"\n")
            raise FileError(self.path, problem, line) from None

    def at_end(self) -> bool:
        return bool(_END.match(self.data, self.position))

    def at_blank_line(self) -> bool:
        return bool(_BLANK_LINE.match(self.data, self.position))

    def _match(self, pattern: re.Pattern[bytes], what: str) -> bytes:
        if not (match := pattern.match(self.data, self.position)):
            raise ValueError("it stops early" if self.at_end() else f"expected {what}")
        self.position = match.end()
        return match[1]

    def token(self) -> str:
        return self._match(_TOKEN, "a token").decode(errors="replace")

    def expect(self, *allowed: str) -> str:
        if (token := self.token()) not in allowed:
            raise ValueError(f"expected {' or '.join(allowed)}, not {token[:40]!r}")
        return token

    def array(self, dtype: str, count: int) -> np.ndarray:
        if not 0 <= count * np.dtype(dtype).itemsize <= len(self.data) - self.position:
            raise ValueError("it stops early")
        values = np.frombuffer(self.data, dtype, count, self.position)
        self.position += values.nbytes
        return values

    def integer(self) -> int:
        if not self.binary:
            return _integer(self.token())
        size, value = struct.unpack_from("<bi", self.data, self.position)
        if abs(size) != 4:
            raise ValueError("expected an integer")
        self.position += 5
        return value

    def real(self) -> float:
        if not self.binary:
            return float(self.token())
        return float(self.array("<f8" if self.array("u1", 1)[0] == 8 else "<f4", 1)[0])

    def integers(self) -> list[int]:
        if self.binary:
            return self.array("<i4", self.integer()).tolist()
        return [_integer(number) for number in self._match(_BRACKETS, "[ numbers ]").split()]

    def vector(self) -> np.ndarray:
        if self.binary:
            return self.array(_FLOATS[self.expect("FV", "DV")[0]], self.integer())
        return np.array(self._match(_BRACKETS, "[ numbers ]").split(), np.float32)

    def matrix(self) -> np.ndarray:
        if not self.binary:
            rows = [line.split() for line in self._match(_BRACKETS, "a matrix").splitlines()]
            rows = [row for row in rows if row]
            if len({len(row) for row in rows}) > 1:
                raise ValueError("the rows of a matrix differ in length")
            return np.array(rows, np.float32) if rows else np.zeros((0, 0), np.float32)
        kind = self.expect("FM", "DM", "CM", "CM2", "CM3")
        if kind.startswith("C"):
            return self._compressed_matrix(kind)
        height, width = self.integer(), self.integer()
        return self.array(_FLOATS[kind[0]], max(height, 0) * width).reshape(height, width)

    def _compressed_matrix(self, kind: str) -> np.ndarray:
        (low, spread), (height, width) = self.array("<f4", 2), self.array("<u4", 2).tolist()
        if kind != "CM":
            codes = self.array("<u2" if kind == "CM2" else "u1", height * width)
            return low + spread / np.iinfo(codes.dtype).max * codes.reshape(height, width)
        # Each column is coded in bytes, piecewise linearly between four of its percentiles.
        percentiles = low + spread / 65535 * self.array("<u2", 4 * width).reshape(width, 4)
        codes = self.array("u1", height * width).reshape(width, height)
        shares = [np.interp(np.arange(256), (0, 64, 192, 255), corner) for corner in np.eye(4)]
        return np.take_along_axis(percentiles @ np.array(shares, np.float32), codes, axis=1).T


def open_stream(path: StrPath) -> KaldiStream:
    return KaldiStream(read_bytes(path), path)
