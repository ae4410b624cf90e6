"""A mixture of n-gram models as one back-off model, which a graph can be built from."""

import numpy as np

from wfst_asr._kernels.ngram import advance_all, link_suffixes
from wfst_asr.errors import OptionError
from wfst_asr.lm.arpa import NEVER_COST
from wfst_asr.lm.backoff import renormalise
from wfst_asr.lm.mixture import Mixture
from wfst_asr.lm.ngram import NgramModel
from wfst_asr.lm.trie import bare_trie


def _all_ngrams(mixture: Mixture, models: list[NgramModel]) -> np.ndarray:
    size = len(mixture.words)
    levels = [(np.zeros(size, np.int32), np.arange(size))]
    numbers = [mixture.indices(model.words) for model in models]
    parents, places = [model.parents() for model in models], numbers.copy()
    for order in range(2, max(model.order for model in models) + 1):
        keys = {}
        for i, model in enumerate(models):
            if order <= model.order:
                level = model.level(order)
                prefixes = places[i][parents[i][level] - model.order_offsets[order - 1]]
                keys[i] = prefixes.astype(np.int64) << 32 | numbers[i][model.nodes["word"][level]]
        merged, inverse = np.unique(np.concatenate(list(keys.values())), return_inverse=True)
        for i, own in keys.items():
            places[i], inverse = inverse[: len(own)], inverse[len(own) :]
        levels.append((merged >> 32, merged & 0xFFFFFFFF))
    return bare_trie(levels)


def merge_lm(mixture: Mixture) -> NgramModel:
    """Each n-gram that any model lists gets its exact mixed probability; the others back off."""
    models = []
    for model, weight in zip(mixture.models, mixture.weights, strict=True):
        if not isinstance(model, NgramModel):
            raise OptionError(
                f"{model.name} is a class model, which an ARPA file cannot hold; "
                "mix it as you rescore instead"
            )
        if weight:
            models.append(model)
    merged = NgramModel(mixture.words, _all_ngrams(mixture, models), mixture.name)
    nodes, parents = merged.nodes, merged.parents()
    costs = np.full(len(nodes), np.inf)
    for component in mixture.own_components:
        states = np.zeros(len(nodes), np.int32)  # the component's, after each n-gram
        for level in map(merged.level, range(1, merged.order + 1)):
            words = nodes["word"][level]
            own, states[level] = advance_all(
                component.nodes, states[parents[level]], component.tokens[words]
            )
            costs[level] = -np.logaddexp(-costs[level], -own - component.extra_costs[words])
    nodes["cost"][1:-1] = costs[1:-1].clip(0)
    if merged.begin_word is not None:
        nodes["cost"][merged.start] = NEVER_COST
    link_suffixes(nodes)
    renormalise(merged)
    return merged
