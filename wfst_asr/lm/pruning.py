"""Pruning by relative entropy (Stolcke, 1998)."""

import math

import numpy as np

from wfst_asr.arrays import offsets_of
from wfst_asr.errors import OptionError, StrPath
from wfst_asr.lm.backoff import masses, renormalise
from wfst_asr.lm.ngram import NgramModel, as_ngram_model


def removal_losses(model: NgramModel) -> np.ndarray:
    """For each node, the relative entropy from the model to the model without that n-gram alone."""
    parents, losses = model.parents(), np.full(len(model.nodes), np.inf)
    chances = np.exp(-model.nodes["cost"][model.level(1)], dtype=float)  # of meeting each history
    if model.begin_word is not None:  # as many sentences start as end
        chances[model.begin_word] = 1 if model.end_word is None else chances[model.end_word]
    for order in range(2, model.order + 1):
        histories, listed, shorter, left, shorter_left = masses(model, order, parents)
        left, shorter_left, chances = left[histories], shorter_left[histories], chances[histories]
        log_weight = np.log((left + listed) / (shorter_left + shorter))
        tiny = np.finfo(float).tiny
        own = listed * (np.log(listed + tiny) - np.log(shorter + tiny) - log_weight)
        unlisted = left * (np.log(left / shorter_left) - log_weight)
        losses[model.level(order)] = chances * (own + unlisted).clip(0)
        chances *= listed
    return losses


def _priorities(model: NgramModel) -> np.ndarray:
    """Losses, raised so that no n-gram outlasts its prefix or its suffix: readers expect both."""
    losses, parents = removal_losses(model), model.parents()
    for order in range(model.order, 2, -1):
        level = model.level(order)
        for shorter in parents[level], model.nodes["suffix"][level]:
            np.maximum.at(losses, shorter, losses[level].copy())
    return losses


def prune_lm(
    lm: NgramModel | StrPath, *, threshold: float | None = None, size: int | None = None
) -> NgramModel:
    """A smaller model with the same words. Give one of:

    ``threshold``: drop each n-gram whose loss alone raises perplexity by less than this fraction.
    ``size``: keep this many n-grams, of all orders together.
    """
    if (threshold is None) == (size is None):
        raise OptionError("pruning needs either a threshold or a size")
    if threshold is not None and not 0 <= threshold < math.inf:
        raise OptionError(f"the threshold must be a number such as 1e-7, not {threshold}")
    model = as_ngram_model(lm)
    if size is not None and size < len(model.words):
        raise OptionError(
            f"{model.name} has {len(model.words):,} 1-grams, which are never pruned, "
            f"so it cannot be cut to {size:,} n-grams"
        )
    priorities = _priorities(model)
    kept = priorities >= math.log1p(threshold or 0)
    if size is not None and size < sum(model.counts):
        room = size + 2  # with the first node and the last, which are not n-grams
        cut = np.partition(priorities, -room)[-room]
        kept = priorities > cut
        kept[-1] = True
        # Among equals the shorter come first, so prefixes and suffixes still stay.
        kept[np.flatnonzero(priorities == cut)[: room - kept.sum()]] = True
    nodes, numbers = model.nodes[kept], offsets_of(kept)
    for link in ("first_child", "suffix"):
        nodes[link] = numbers[nodes[link]]
    pruned = NgramModel(model.words, nodes, f"{model.name}, pruned")
    renormalise(pruned)
    return pruned
