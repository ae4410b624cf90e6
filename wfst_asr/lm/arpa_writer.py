"""Writes ARPA files."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from wfst_asr import storage
from wfst_asr._kernels.arpa_lines import format_lines
from wfst_asr.arrays import offsets_of
from wfst_asr.errors import StrPath
from wfst_asr.lm.arpa import Section

# At their default levels, gzip and xz would take many times longer than training does.
_COMPRESSORS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 3, file, mtime=0),
    ".xz": partial(lzma.open, mode="wb", preset=1),
    ".bz2": partial(bz2.open, mode="wb"),
}


def write_arpa(
    path: StrPath, words: Sequence[str], counts: Sequence[int], blocks: Iterable[Section]
) -> None:
    """``blocks`` holds the n-grams in pieces of any size, from the lowest order up."""
    encoded = [word.encode() for word in words]
    spellings = np.frombuffer(b"".join(encoded), np.uint8)
    offsets = offsets_of(list(map(len, encoded)))
    compressing = _COMPRESSORS.get(Path(path).suffix.lower(), nullcontext)
    with storage.replacing(path) as file, compressing(file) as stream:
        stream.write(b"\\data\\\n")
        for order, count in enumerate(counts, 1):
            stream.write(b"ngram %d=%d\n" % (order, count))
        order = 0
        for block in blocks:
            if block.words.shape[1] != order:
                order = block.words.shape[1]
                stream.write(b"\n\\%d-grams:\n" % order)
            stream.write(format_lines(*block, spellings, offsets).data)
        stream.write(b"\n\\end\\\n")
