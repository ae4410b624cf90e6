"""Files of ``ID value`` lines: transcripts, and the lists of a Kaldi data directory."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from wfst_asr.data.text import read_lines, split_fields
from wfst_asr.errors import FileError

_WHITE_SPACE = re.compile(r"\s")


class Row(NamedTuple):
    """What follows an ID. It has a fault if another line gives that ID another value."""

    value: str
    line: int
    fault: FileError | None = None


def as_id(name: str) -> str:
    """A name in a form that can be written as the first field of a UTF-8 line."""
    printable = name.encode(errors="backslashreplace").decode()
    return _WHITE_SPACE.sub("_", unicodedata.normalize("NFC", printable))


def read_table(path: Path) -> dict[str, Row]:
    """The rows by ID, in the file's order. A line that is merely repeated counts once."""
    rows: dict[str, Row] = {}
    for number, line in read_lines(path):
        key = split_fields(line)[0]
        row = Row(line[len(key) :].strip(), number)
        first = rows.setdefault(as_id(key), row)
        if first is not row and split_fields(first.value) != split_fields(row.value):
            problem = f'the ID "{key}" is already on line {first.line}, with something else'
            rows[as_id(key)] = first._replace(fault=FileError(path, problem, number))
    return rows
