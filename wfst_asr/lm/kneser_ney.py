"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998)."""

import logging
from itertools import pairwise

import numpy as np

from wfst_asr._kernels.ngram_counts import count_ngrams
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


def estimate(text: Text, order: int, name: str) -> NgramModel:
    levels = _all_levels(text, order)
    model = NgramModel(text.words, bare_trie([(rows[:, 0], rows[:, 1]) for rows in levels]), name)
    lower = np.array([1 / (len(text.words) - 1)])  # every word but <s> is as likely
    sparse = []
    for length in range(1, len(levels) + 1):
        prefixes, _, suffixes, counts = levels.pop(0).T
        if (discounts := _discounts(counts)) is None:
            discounts = FALLBACK_DISCOUNTS
            sparse.append(str(length))
        taken = discounts[counts.clip(max=3)]
        totals = np.bincount(prefixes, counts, len(lower))
        freed = np.bincount(prefixes, taken, len(lower))
        # In place, because these arrays set the peak of memory.
        probabilities = np.subtract(counts, taken, out=taken)
        probabilities += np.multiply(shares := freed[prefixes], lower[suffixes], out=shares)
        probabilities /= totals[prefixes]
        histories, ngrams = (model.nodes[model.level(n)] for n in (length - 1, length))
        ngrams["cost"] = -np.log(probabilities)
        ngrams["suffix"] = suffixes + model.order_offsets[length - 1]
        if length > 1:
            used = totals > 0
            histories["backoff_cost"][used] = np.log(totals[used] / freed[used])
        lower = probabilities
    model.nodes["cost"][1 + BEGIN] = NEVER_COST
    if sparse:
        log.info(
            "order %s: too few rare n-grams to fit discounts; using 0.5, 1, 1.5", ", ".join(sparse)
        )
    return model
