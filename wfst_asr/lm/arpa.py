"""Reads ARPA files. Base-10 logs end here: the rest of the toolkit sees costs."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import numpy as np

from wfst_asr._kernels.arpa import Parser
from wfst_asr.data.text import MAX_LINE_LENGTH, open_bytes
from wfst_asr.errors import FileError, StrPath

MAX_ORDER = 32
NEVER_COST = 99 * np.log(10)  # ARPA files write probability 0 as 10**-99
IMPOSSIBLE_COST = NEVER_COST - 1e-3
_CHUNK_BYTES = 1 << 22
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n)")
_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,18})")
_HEADING = re.compile(rb"\\(\d{1,9})-grams:")


class Section(NamedTuple):
    """The n-grams of one order."""

    words: np.ndarray
    """One n-gram a row, as indices into the vocabulary."""
    costs: np.ndarray
    """One (cost, back-off cost) a row."""


class _LongLineError(Exception):
    """The line after those given so far is past the limit."""


def _whole_lines(stream: BinaryIO, head: bytes) -> Iterator[bytes]:
    rest = (head + stream.read(3)).removeprefix(codecs.BOM_UTF8)
    while chunk := stream.read(_CHUNK_BYTES):
        text = rest + chunk
        cut = max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        text, rest = text[:cut], text[cut:]
        yield text
        if len(rest) > MAX_LINE_LENGTH:
            raise _LongLineError
    yield rest + b"\n"


class _Reader:
    def __init__(self, path: StrPath) -> None:
        self.path, self.parser, self.line = path, Parser(), 0
        self.counts: dict[int, int] | None = None
        self.sections: list[Section] = []
        self.order = 0

    def fail(self, problem: str) -> FileError:
        return FileError(self.path, problem, self.line)

    def read(self, chunks: Iterator[bytes]) -> None:
        for text in chunks:
            position = 0
            while position < len(text):
                if self.order:
                    position = self.read_ngrams(text, position, chunks)
                if match := _LINE.match(text, position):
                    position, self.line = match.end(), self.line + 1
                    if self.read_other_line(
                        match[1].strip().lower(), position == len(text), chunks
                    ):
                        return
        if self.counts is None:
            raise FileError(self.path, "is not an ARPA file: it has no \\data\\ line in UTF-8")
        raise self.truncated()

    def truncated(self) -> FileError:
        place = f"the {self.order}-grams" if self.order else "the header"
        return self.fail(f"the file is truncated: it stops in {place}, with no \\end\\ line")

    def read_ngrams(self, text: bytes, position: int, chunks: Iterator[bytes]) -> int:
        before = self.line
        try:
            return self.parser.feed(text, position)
        except ValueError as fault:
            self.line = self.parser.line
            lines = text[position:].splitlines()[self.line - before - 1 :]
            if not any(lines[1:]) and next(chunks, None) is None:
                raise self.truncated() from None
            shown = " ".join(lines[0].decode(errors="replace").split())[:200]
            problem = str(fault)
            if "{}" in problem:
                problem = problem.format(self.parser.spellings()[-1].decode(errors="replace"))
            raise self.fail(f'the {self.order}-gram "{shown}" {problem}') from None
        finally:
            self.line = self.parser.line

    def read_other_line(self, line: bytes, ends_chunk: bool, chunks: Iterator[bytes]) -> bool:
        """Take a line that is not an n-gram. True at the end of the model."""
        if self.counts is None:  # anything may come before the header
            if line in (b"iarpa", b"qarpa") or line.startswith(b"qarpa "):
                raise self.fail("is IRSTLM's own format; convert it with compile-lm --text=yes")
            self.counts = {} if line == b"\\data\\" else None
        elif (count := _COUNT.fullmatch(line)) and not self.order:
            if not 1 <= int(count[1]) <= MAX_ORDER:
                raise self.fail(f"the order {int(count[1])} is outside 1 to {MAX_ORDER}")
            self.counts[int(count[1])] = int(count[2])
        elif heading := _HEADING.fullmatch(line):
            self.end_section()
            self.order += 1
            if int(heading[1]) != self.order or self.order not in self.counts:
                raise self.fail(
                    f"the {int(heading[1])}-grams are out of order or not in the header"
                )
            self.parser.begin(self.order, self.line)
        elif line == b"\\end\\":
            self.end_section()
            for order, size in self.counts.items():
                if order > self.order and size:
                    raise self.fail(f"the header promises {size:,} {order}-grams; there are none")
            return True
        elif line:
            if ends_chunk and next(chunks, None) is None:
                raise self.truncated()
            shown = line.decode(errors="replace")[:80]
            raise self.fail(f'"{shown}" is neither a count nor a heading such as \\1-grams:')
        return False

    def end_section(self) -> None:
        if self.order and self.counts:
            self.sections.append(Section(*self.parser.section()))
            found, promised = len(self.sections[-1].words), self.counts[self.order]
            if found != promised:
                raise self.fail(
                    f"the header promises {promised:,} {self.order}-grams and {found:,} end here; "
                    f'lines are lost, or the header should say "ngram {self.order}={found}"'
                )


def read_arpa(path: StrPath) -> tuple[list[str], list[Section]]:
    """The vocabulary, in the order of the 1-grams, and each order's n-grams."""
    with open_bytes(path) as stream:
        return parse_arpa(stream, path)


def parse_arpa(
    stream: BinaryIO, path: StrPath, head: bytes = b""
) -> tuple[list[str], list[Section]]:
    """``read_arpa`` for an open file, from which ``head`` was read already."""
    reader = _Reader(path)
    try:
        reader.read(_whole_lines(stream, head))
    except _LongLineError:
        problem = f"the line is longer than the limit of {MAX_LINE_LENGTH:,} bytes"
        raise FileError(path, problem, reader.line + 1) from None
    try:
        text = b"\n".join(reader.parser.spellings()).decode()
    except UnicodeDecodeError as error:
        word = error.object.split(b"\n")[error.object.count(b"\n", 0, error.start)]
        problem = f'the word "{word.decode(errors="replace")}" is not UTF-8; save the file as UTF-8'
        raise FileError(path, problem) from None
    if not text:
        raise FileError(path, "has no 1-grams")
    if len(reader.sections) == max(reader.counts or [0]):  # there is nothing to back off from
        reader.sections[-1].costs[:, 1] = 0
    return _composed(text), reader.sections


def _composed(text: str) -> list[str]:
    """The words in NFC, except those that this would make the same as another."""
    composed = unicodedata.normalize("NFC", text)
    if composed == text:
        return text.split("\n")
    words = text.split("\n")
    taken = set(words)
    for index, word in enumerate(composed.split("\n")):
        if word not in taken:
            taken.add(word)
            words[index] = word
    return words
