"""The tokens of a CTC model: one for each column of its posteriors."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from wfst_asr.data.text import MAX_MARKS, open_bytes, split_fields, uncompressed_name
from wfst_asr.errors import FileError, OptionError, StrPath

# The topology has an arc for each pair of tokens.
MAX_TOKENS = 1000
_MAX_BYTES = 1 << 24
# The likeliest first: a hyphen is the blank only where nothing else is.
_BLANKS = ("<blank>", "<blk>", "<ctc_blank>", "<pad>", "[pad]", "<eps>", "<epsilon>", "", "_", "-")
_DELIMITERS = ("|", "<space>", "[space]", "▁", " ")
_MARKER = re.compile(r"<\S+>|\[\S+\]|#\d+")


@dataclass(frozen=True)
class Tokens:
    names: Sequence[str]
    blank: int
    delimiter: int
    """The token between words."""

    @classmethod
    def of(
        cls, names: Iterable[str], blank: str | None = None, delimiter: str | None = None
    ) -> Self:
        """The blank and the delimiter are found by their usual names, unless they are given."""
        names = [unicodedata.normalize("NFC", n) if len(n) <= MAX_MARKS else n for n in names]
        named = {blank, delimiter, *_BLANKS, *_DELIMITERS}
        if pieces := [n for n in names if len(n) > 1 and n not in named and not _MARKER.match(n)]:
            raise OptionError(
                "the tokens must be single letters, not word pieces or phones such as "
                + " ".join(f'"{piece[:20]}"' for piece in pieces[:3])
            )
        if len(names) > MAX_TOKENS:
            raise OptionError(f"{len(names):,} tokens are over the limit of {MAX_TOKENS:,}")
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise OptionError(f'the token "{twice[0]}" comes twice')
        self = cls(
            names,
            _find(names, blank, _BLANKS, "blank"),
            _find(names, delimiter, _DELIMITERS, "word delimiter"),
        )
        if self.blank == self.delimiter:
            raise OptionError(f'"{names[self.blank]}" cannot be both the blank and the delimiter')
        if not self.letters:
            raise OptionError("none of the tokens is a letter")
        return self

    @classmethod
    def read(cls, path: StrPath, blank: str | None = None, delimiter: str | None = None) -> Self:
        try:
            return cls.of(read_token_names(path), blank, delimiter)
        except OptionError as error:
            raise FileError(path, str(error)) from None

    @property
    def letters(self) -> list[int]:
        """The tokens that words are made of."""
        return [
            number
            for number, name in enumerate(self.names)
            if len(name) == 1 and not name.isspace() and number not in (self.blank, self.delimiter)
        ]


def _find(names: list[str], given: str | None, usual: Sequence[str], role: str) -> int:
    if given is not None:
        if given not in names:
            raise OptionError(f'the {role} "{given}" is not among the tokens')
        return names.index(given)
    lowered = [name.lower() for name in names]
    if (found := next((name for name in usual if name in lowered), None)) is None:
        raise OptionError(
            f'no token is known as a {role}: list "{usual[0]}" in the place of its column, '
            f"or give its name (--{role.split()[-1]})"
        )
    return lowered.index(found)


def _read_text(path: StrPath) -> str:
    with open_bytes(path) as stream:
        data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise FileError(path, f"is longer than the limit of {_MAX_BYTES:,} bytes")
    try:
        return data.replace(b"\0", b"\xff").decode("utf-8-sig")
    except UnicodeDecodeError:
        raise FileError(path, "is not UTF-8 text; save the file as UTF-8") from None


def read_json(path: StrPath) -> Any:
    try:
        return json.loads(_read_text(path))
    except (ValueError, RecursionError) as error:
        problem = f"is not JSON: {getattr(error, 'msg', error)}"
        raise FileError(path, problem, getattr(error, "lineno", None)) from None


def read_token_names(path: StrPath) -> list[str]:
    """From a JSON list or map to columns, or from lines of ``token`` or ``token column``."""
    if uncompressed_name(path).suffix.lower() == ".json":
        listed = read_json(path)
        if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
            return listed
        if isinstance(listed, dict) and all(isinstance(n, int) for n in listed.values()):
            return _by_column(path, list(listed.items()))
        raise FileError(path, 'should be one list of tokens, or one map like {"<pad>": 0, "|": 1}')
    lines = _read_text(path).splitlines()
    rows = [split_fields(line) for line in lines]
    # A space is a token only where no other token could part the words.
    spaced = not any(row and row[0].lower() in _DELIMITERS for row in rows)
    if not any(len(row) > 1 for row in rows):
        kept = (line.strip() or " " * (spaced and line == " ") for line in lines)
        return list(filter(None, kept))
    pairs = []
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), 1):
        if len(row) == 1 and spaced and line.startswith(" "):
            row = [" ", *row]
        if len(row) == 2 and re.fullmatch(r"[0-9]{1,18}", row[1]):
            pairs.append((row[0], int(row[1])))
        elif row:
            raise FileError(path, 'expected "token column" on every line, or a token alone', number)
    # Tables that are made for graphs go on with disambiguation symbols, which have no columns.
    return _by_column(path, [pair for pair in pairs if not re.fullmatch(r"#\d+", pair[0])])


def _by_column(path: StrPath, pairs: list[tuple[str, int]]) -> list[str]:
    names = {column: name for name, column in pairs}
    if missing := [column for column in range(len(pairs)) if column not in names]:
        problem = f"no token has the column {missing[0]}; number them from 0, each number once"
        raise FileError(path, problem)
    return [names[column] for column in range(len(pairs))]
