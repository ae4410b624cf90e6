"""C: HMMs in context in, marked phones out.

C has a state for every history of phones, so it is expanded only as far as its right-hand side
needs. Windows that have the same central phone and the same pdfs share one label.
"""

from typing import NamedTuple

import numpy as np

from wfst_asr._kernels.context import compose_context
from wfst_asr.acoustic.phones import Position, position_of
from wfst_asr.acoustic.tree import Tree
from wfst_asr.arrays import unique_rows
from wfst_asr.errors import LimitError
from wfst_asr.fst.flat import Arcs, Fst

MAX_ARCS = 200_000_000


class ContextLimitError(LimitError):
    """Every way to end a word meets every way to begin one, and wide contexts have many."""


class HmmLabels(NamedTuple):
    """C's input labels: 1 to ``len(phones)`` are HMMs, and the auxiliary symbols follow.

    The first of those is read until C has seen enough right context; the rest are L's.
    """

    phones: np.ndarray
    pdfs: np.ndarray
    """For each HMM, the pdf of each state, padded with -1."""
    num_auxiliary: int


def compose_c(tree: Tree, fst: Fst, num_auxiliary: int) -> tuple[Fst, HmmLabels, np.ndarray]:
    """C ∘ ``fst``, which reads marked phones and then ``num_auxiliary`` other symbols.

    Also returns the phones that each of its states has last read.
    """
    try:
        arrays, windows, histories = compose_context(
            fst, tree.width, tree.center, len(tree.roots), MAX_ARCS
        )
    except LimitError as error:
        raise ContextLimitError(f"{error}. Use fewer words, or a narrower context") from None
    hmms, numbers = unique_rows(np.column_stack([windows[:, tree.center], tree.pdfs(windows)]))
    # The kernel numbers auxiliary symbols from -1 down, so they index this from its end.
    labels = 1 + np.append(numbers, len(hmms) + np.arange(num_auxiliary, -1, -1)).astype(np.int32)
    result = Fst(*arrays)
    result.arcs["ilabel"] = labels[result.arcs["ilabel"]]
    return result, HmmLabels(hmms[:, 0], hmms[:, 1:], num_auxiliary + 1), histories


def make_c(tree: Tree, phones: np.ndarray, num_auxiliary: int) -> tuple[Fst, HmmLabels]:
    """C on its own, for every order of ``phones`` that their position marks allow."""
    position = position_of(phones)
    from_inside = np.isin(position, (Position.INSIDE, Position.END)).astype(np.int32)
    to_inside = np.isin(position, (Position.BEGIN, Position.INSIDE)).astype(np.int32)
    auxiliary = len(tree.roots) + np.arange(num_auxiliary)
    loop = [Arcs(from_inside, phones, phones, 0, to_inside), Arcs(0, auxiliary, auxiliary, 0, 0)]
    return compose_c(tree, Fst.from_arcs(loop, [0, np.inf]), num_auxiliary)[:2]
