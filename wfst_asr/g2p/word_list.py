"""Files of words to find pronunciations for."""

import re

from wfst_asr.data.text import read_lines
from wfst_asr.errors import FileError, StrPath

_WORD = re.compile(r'[^\s,;|"“”]+')


def read_words(path: StrPath) -> dict[str, int]:
    """Each distinct word, with its first line. Spaces, commas and the like separate words."""
    words: dict[str, int] = {}
    for number, line in read_lines(path):
        for word in [] if line.startswith("# ") else _WORD.findall(line):
            words.setdefault(word, number)
    if not words:
        raise FileError(path, "lists no words")
    return words
