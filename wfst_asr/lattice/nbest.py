"""A lattice's sentences in order of cost, and their rescoring as wholes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from wfst_asr._kernels.nbest import PathQueue
from wfst_asr.errors import OptionError
from wfst_asr.lattice.base import BaseLattice
from wfst_asr.lattice.hypothesis import Hypothesis
from wfst_asr.lattice.reading import PathReader
from wfst_asr.lm.ngram import MISSING_WORD_COST

SentenceScorer = Callable[[list[str]], Iterable[float]]
"""Sentences in; the cost (negated natural log) of each out."""

MAX_SENTENCES = 1_000_000


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_SENTENCES:
        raise OptionError(f"the number of sentences must be 1 to {MAX_SENTENCES:,}, not {count}")


def nbest(lattice: BaseLattice, count: int | None, phones: bool = False) -> Iterator[Hypothesis]:
    if count is not None:
        check_count(count)
    costs, targets, reader = lattice.costs(), lattice.arcs["target"], PathReader(lattice)
    onward = costs + lattice.remaining(costs)[targets]
    order = np.lexsort((onward, lattice.arcs["source"])).astype(np.int32)
    paths = islice(PathQueue(lattice.first_arcs, targets, onward, order), count)
    return (reader.read(path, cost, phones) for cost, path in paths)


def rescore_nbest(
    lattice: BaseLattice, scorer: SentenceScorer, count: int, weight: float, batch_size: int
) -> list[Hypothesis]:
    if not 0 <= weight <= 1:
        raise OptionError(f"the weight of the new costs must be 0 to 1, not {weight}")
    check_count(batch_size)
    check_count(count)
    waiting, rescored = nbest(lattice, count), []
    while batch := list(islice(waiting, batch_size)):
        costs = [float(cost) for cost in scorer([each.text for each in batch])]
        if len(costs) != len(batch):
            raise OptionError(f"the scorer gave {len(costs)} costs for {len(batch)} sentences")
        for each, cost in zip(batch, costs, strict=True):
            if not cost > -np.inf:
                raise OptionError(f'the scorer gave the cost {cost} for "{each.text}"')
            change = weight * (
                min(cost, float(MISSING_WORD_COST) * (len(each.words) + 1)) - each.lm_cost
            )
            rescored.append(replace(each, lm_cost=each.lm_cost + change, cost=each.cost + change))
    return sorted(rescored, key=lambda each: each.cost)
