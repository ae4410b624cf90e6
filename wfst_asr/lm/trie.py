"""Building the array of n-grams that csrc/ngrams.pxi describes."""

from collections.abc import Sequence

import numpy as np

from wfst_asr._kernels.ngram import NGRAM, link_suffixes
from wfst_asr.arrays import offsets_of
from wfst_asr.errors import FileError
from wfst_asr.lm.arpa import Section


def _levels(words: Sequence[str], sections: list[Section], name: str) -> list[np.ndarray]:
    """The nodes of each order, from the empty history up, with no suffixes yet."""
    levels = [np.zeros(1, NGRAM)]
    ancestors = [np.zeros(len(section.words), np.int64) for section in sections]
    for depth, section in enumerate(sections):
        own, *longer = (
            ancestors[order] << 32 | sections[order].words[:, depth]
            for order in range(depth, len(sections))
        )
        order = np.argsort(own)
        keys, costs = own[order], section.costs[order]
        if len(repeats := np.flatnonzero(keys[1:] == keys[:-1])):
            spelled = " ".join(words[word] for word in section.words[order[repeats[0]]])
            raise FileError(name, f'lists the {depth + 1}-gram "{spelled}" twice')
        places = [_search(keys, prefixes) for prefixes in longer]
        padded = np.append(keys, -1)
        absent = [wanted[padded[at] != wanted] for wanted, at in zip(longer, places, strict=True)]
        if any(map(len, absent)):  # pruning can remove the prefix of an n-gram that it keeps
            added = np.unique(np.concatenate(absent))
            at = np.searchsorted(keys, added)
            keys, costs = np.insert(keys, at, added), np.insert(costs, at, [np.nan, 0], axis=0)
            places = [_search(keys, prefixes) for prefixes in longer]
        ancestors[depth + 1 :] = places

        children = offsets_of(np.bincount(keys >> 32, minlength=len(levels[-1])))
        levels[-1]["first_child"] = sum(map(len, levels)) + children[:-1]
        level = np.zeros(len(keys), NGRAM)
        level["word"], (level["cost"], level["backoff_cost"]) = keys & 0xFFFFFFFF, costs.T
        levels.append(level)
    levels[-1]["first_child"] = sum(map(len, levels))
    return levels


def _search(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """searchsorted, which is several times faster on millions of keys if they come in order."""
    order = np.argsort(wanted)
    places = np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(keys, wanted[order])
    return places


def build_trie(words: Sequence[str], sections: list[Section], name: str) -> np.ndarray:
    levels = _levels(words, sections, name)
    end = np.array([(0, 0, 0, sum(map(len, levels)), 0)], NGRAM)
    nodes = np.concatenate([*levels, end])
    link_suffixes(nodes)
    return nodes


def bare_trie(levels: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Nodes with no costs or suffixes, from each order's sorted (place of the prefix, word)."""
    starts = offsets_of([1, *(len(words) for _, words in levels)])
    nodes = np.zeros(starts[-1] + 1, NGRAM)
    nodes["first_child"][starts[-2] :] = starts[-1]
    for (prefixes, words), below, first in zip(levels, starts, starts[1:], strict=False):
        nodes["word"][first : first + len(words)] = words
        children = offsets_of(np.bincount(prefixes, minlength=first - below))
        nodes["first_child"][below:first] = first + children[:-1]
    return nodes
