"""The path of a lattice that is closest to the truth."""

from typing import NamedTuple

import numpy as np

from wfst_asr._kernels.paths import closest_path
from wfst_asr.arrays import offsets_of, ranges, row_numbers
from wfst_asr.errors import LimitError
from wfst_asr.lattice.base import BaseLattice
from wfst_asr.lattice.hypothesis import Hypothesis
from wfst_asr.lattice.reading import read_path
from wfst_asr.lattice.reference import Reference

MAX_CELLS = 500_000_000  # states times reference words, at four bytes each


class Oracle(NamedTuple):
    hypothesis: Hypothesis
    errors: int
    reference_words: int

    @property
    def wer(self) -> float:
        return self.errors / max(self.reference_words, 1)


def oracle(lattice: BaseLattice, text: str) -> Oracle:
    reference, arcs = Reference(text), lattice.arcs
    if len(lattice.frames) * len(reference.tokens) > MAX_CELLS:
        raise LimitError(
            f"{len(lattice.frames):,} states times {len(reference.tokens):,} reference words is "
            f"over the limit of {MAX_CELLS:,}; prune the lattice first"
        )
    words, kinds = np.unique(arcs["word"], return_inverse=True)
    names = [lattice.symbols.words[word] if word else "" for word in words.tolist()]
    tokens = [reference.tokens_of(name) or [0] for name in names]
    sizes = np.array(list(map(len, tokens)))
    labels = np.array([token for each in tokens for token in each], np.int32)
    labels = labels[ranges(offsets_of(sizes)[kinds], sizes[kinds])]

    # An arc becomes a link for each token. The states between them come right after its source.
    offsets = offsets_of(sizes[kinds])
    owners = row_numbers(offsets)
    added = offsets - np.arange(len(offsets))
    states = np.arange(len(lattice.frames)) + added[lattice.first_arcs[:-1]]
    sources = (arcs["source"][owners] + np.arange(len(owners)) - owners).astype(np.int32)
    targets = sources + 1
    sources[offsets[:-1]], targets[offsets[1:] - 1] = states[arcs["source"]], states[arcs["target"]]

    order = np.lexsort((lattice.excess(lattice.costs())[owners], sources))
    truth = np.array(reference.tokens, np.int32)
    links, errors = closest_path(sources[order], targets[order], labels[order], truth)
    return Oracle(read_path(lattice, np.unique(owners[order[links]])), errors, len(truth))
