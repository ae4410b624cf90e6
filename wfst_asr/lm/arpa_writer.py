"""Writes ARPA files."""

from collections.abc import Iterable, Sequence

import numpy as np

from wfst_asr._kernels.arpa_lines import format_lines
from wfst_asr.arrays import offsets_of
from wfst_asr.data.text import writing_bytes
from wfst_asr.errors import StrPath
from wfst_asr.lm.arpa import Section


def write_arpa(
    path: StrPath, words: Sequence[str], counts: Sequence[int], blocks: Iterable[Section]
) -> None:
    """``blocks`` holds the n-grams in pieces of any size, from the lowest order up."""
    encoded = [word.encode() for word in words]
    spellings = np.frombuffer(b"".join(encoded), np.uint8)
    offsets = offsets_of(list(map(len, encoded)))
    with writing_bytes(path) as stream:
        stream.write(b"\\data\\\n")
        for order, count in enumerate(counts, 1):
            stream.write(b"ngram %d=%d\n" % (order, count))
        order = 0
        for block in blocks:
            if block.words.shape[1] != order:
                order = block.words.shape[1]
                stream.write(b"\n\\%d-grams:\n" % order)
            stream.write(format_lines(*block, spellings, offsets).data)
        if len(counts) > order:
            stream.write(b"\n\\%d-grams:\n" % len(counts))
        stream.write(b"\n\\end\\\n")
