"""Running text as a stream of numbered words, to train on or to score."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from os import PathLike
from typing import NamedTuple

import numpy as np

from wfst_asr.data.text import read_lines, split_fields
from wfst_asr.data.words import UNKNOWN, Vocabulary, is_unknown, plain_words
from wfst_asr.errors import FileError, LimitError, OptionError, StrPath
from wfst_asr.lm.sentences import split_sentences, unwrapped

MARKERS = (UNKNOWN, "<s>", "</s>")
OTHER, BEGIN, END = range(3)
MAX_TOKENS = 1_000_000_000
MAX_WORD_BYTES = 1024  # what the ARPA reader takes

_PLAIN_LINE = re.compile(r"[A-Za-z0-9' ]*")
# Case folding respells these lower-case letters, so they pass through it in disguise.
_DISGUISE, _REVEAL = str.maketrans("ßς", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "ßς")

TextSource = StrPath | Iterable[str]
"""The path of a file, or its lines."""


class Text(NamedTuple):
    words: list[str]
    """Starts with MARKERS."""
    tokens: np.ndarray
    """The sentences end to end, each from BEGIN to END."""


def _lower_case_sentences(line: str) -> Iterable[list[str]]:
    if _PLAIN_LINE.fullmatch(line) and " '" not in f" {line}":  # needs no tidying
        return [line.lower().split()]
    return map(_lower_case_words, split_sentences(line))


def _lower_case_words(sentence: str) -> list[str]:
    if sentence.isascii():
        return plain_words(sentence)
    return [word.translate(_REVEAL) for word in plain_words(sentence.lower().translate(_DISGUISE))]


def _listed_sentences(line: str, vocabulary: Vocabulary) -> Iterator[list[str]]:
    for sentence in split_sentences(line):
        words = split_fields(sentence)
        if None in map(vocabulary.find, words):
            words = [word for word, _ in vocabulary.split(sentence)]
        yield words


def _numbered(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(
        (part for item in lines for part in item.splitlines() or [""]), 1
    ):
        if line := line.strip():
            yield number, unicodedata.normalize("NFC", line)


def read_text(
    source: TextSource, vocabulary: Vocabulary | None = None, verbatim: bool = False
) -> Text:
    """Cut text into sentences and words, without punctuation.

    A ``vocabulary`` decides which marks belong to a word; with none, words are put in lower case.
    If ``verbatim``, each line is a sentence and each field a word, exactly as written.
    """
    path = source if isinstance(source, str | PathLike) else None
    lines = read_lines(source) if isinstance(source, str | PathLike) else _numbered(source)
    numbers: dict[str, int] = defaultdict(count(len(MARKERS)).__next__)
    numbers.update(zip(MARKERS, count()))
    tokens = array("i")
    for number, line in lines if verbatim else unwrapped(lines):
        sentences: Iterable[list[str]]
        if verbatim:
            sentences = [split_fields(line)]
        elif vocabulary:
            sentences = _listed_sentences(line, vocabulary)
        else:
            sentences = _lower_case_sentences(line)
        for words in sentences:
            if "<" in line:
                words = [word for word in words if word.lower() not in MARKERS[BEGIN:]]
            if len(line) > MAX_WORD_BYTES // 4:
                _check_lengths(words, path or "the text", number)
            if words:
                tokens.fromlist([BEGIN, *map(numbers.__getitem__, words), END])
        if len(tokens) > MAX_TOKENS:
            raise LimitError(f"{path or 'the text'} is longer than {MAX_TOKENS:,} words")
    if not tokens:
        raise FileError(path, "has no words") if path else OptionError("the text has no words")
    text = Text(list(numbers), np.frombuffer(tokens, np.int32))
    for index, word in enumerate(text.words[1:], 1):
        if is_unknown(word):
            text.tokens[text.tokens == index] = OTHER
    return text


def _check_lengths(words: list[str], name: StrPath, line: int) -> None:
    if max(map(len, words), default=0) > MAX_WORD_BYTES // 4:
        for word in words:
            if len(word.encode()) > MAX_WORD_BYTES:
                problem = f'the word "{word[:30]}…" is longer than {MAX_WORD_BYTES} bytes'
                raise FileError(name, f"{problem}; put spaces between words", line)
