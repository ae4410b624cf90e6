"""Names for a CTC lattice's unknown words, read from the letters along their arcs."""

import unicodedata
from itertools import pairwise

import numpy as np

from wfst_asr._kernels.word_align import read_tokens
from wfst_asr.lattice.symbols import Symbols


def name_unknown_words(arcs: np.ndarray, trail: np.ndarray, symbols: Symbols) -> Symbols:
    """Relabel ``arcs`` in place. The result has the words that the graph lacks as its own."""
    spelled = np.flatnonzero(symbols.is_unknown[arcs["word"]])
    if not len(spelled):
        return symbols
    kinds, tokens, offsets = read_tokens(
        np.ascontiguousarray(arcs["first_run"][spelled]), trail, symbols.spelled_tokens
    )
    letters = [symbols.phones[token] for token in tokens.tolist()]
    own: dict[str, int] = {}
    numbers = []
    for start, end in pairwise(offsets.tolist()):
        word = unicodedata.normalize("NFC", symbols.recase("".join(reversed(letters[start:end]))))
        known = symbols.vocabulary.find(word) if word else 0
        numbers.append(
            own.setdefault(word, len(symbols.words) + len(own)) if known is None else known
        )
    named = np.array(numbers)[kinds]
    arcs["word"][spelled[named != 0]] = named[named != 0]
    return symbols.with_own_words(list(own))
