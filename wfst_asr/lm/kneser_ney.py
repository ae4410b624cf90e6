"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998)."""

import logging
from itertools import pairwise

import numpy as np

from wfst_asr._kernels.ngram_counts import count_ngrams, interpolate
from wfst_asr.lm.arpa import NEVER_COST
from wfst_asr.lm.ngram import NgramModel
from wfst_asr.lm.text import BEGIN, Text
from wfst_asr.lm.trie import bare_trie

log = logging.getLogger(__name__)

FALLBACK_DISCOUNTS = np.array([0, 0.5, 1, 1.5])


def _discounts(counts: np.ndarray) -> np.ndarray | None:
    """What is taken from counts of 0, 1, 2, and 3 or more, if the counts of counts can tell."""
    have = np.bincount(counts.clip(max=5), minlength=6)[1:5]
    if not have.all():
        return None
    count = np.arange(1, 4)
    discounts = count - (count + 1) * have[0] / (have[0] + 2 * have[1]) * have[1:] / have[:-1]
    return np.append(0, discounts) if discounts.min() > 0 else None


def _all_levels(text: Text, order: int) -> list[np.ndarray]:
    """Each order's rows of (prefix, word, suffix, the count that Kneser-Ney uses)."""
    unigrams = np.zeros((len(text.words), 4), np.int32)
    unigrams[:, 1] = np.arange(len(unigrams))
    unigrams[:, 3] = np.bincount(text.tokens, minlength=len(unigrams))
    unigrams[BEGIN, 3] = 0
    levels = [unigrams, *count_ngrams(text.tokens, len(text.words), BEGIN, order)]
    for level, longer in pairwise(levels):
        # An n-gram counts once for each word that precedes it, unless it starts a sentence.
        contexts = np.bincount(longer[:, 2], minlength=len(level))
        np.copyto(level[:, 3], contexts, where=contexts > 0)
    return levels


def estimate(text: Text, order: int, name: str, quiet: bool = False) -> NgramModel:
    levels = _all_levels(text, order)
    fitted = [_discounts(rows[:, 3]) for rows in levels]
    model = NgramModel(text.words, bare_trie([(rows[:, 0], rows[:, 1]) for rows in levels]), name)
    # Below the 1-grams, every word but <s> is as likely. The empty history stands in for that.
    shorter = np.zeros(1, model.nodes.dtype)
    shorter["cost"] = np.log(len(text.words) - 1)
    sparse = []
    for length, (rows, discounts) in enumerate(zip(levels, fitted, strict=True), 1):
        if discounts is None:
            sparse.append(str(length))
        ngrams = model.nodes[model.level(length)]
        interpolate(shorter, ngrams, rows, FALLBACK_DISCOUNTS if discounts is None else discounts)
        np.add(rows[:, 2], model.order_offsets[length - 1], out=ngrams["suffix"])
        shorter = ngrams
    model.nodes["cost"][1 + BEGIN] = NEVER_COST
    if sparse and not quiet:
        log.info(
            "order %s: too few rare n-grams to fit discounts; using 0.5, 1, 1.5", ", ".join(sparse)
        )
    return model
