"""Grows the decision tree. Its questions come from clustering the phones, so any language works."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wfst_asr.acoustic.model import Model
from wfst_asr.acoustic.phones import PhoneSet, Position, base_of, position_of
from wfst_asr.acoustic.sums import moments, sum_groups
from wfst_asr.acoustic.tree import LEAF, NODE, Tree
from wfst_asr.arrays import offsets_of, unique_rows
from wfst_asr.train.alignment import Alignment

_VARIANCE_FLOOR = 0.01
_MIN_LEAF_FRAMES = 50


@dataclass
class ContextStatistics:
    """One Gaussian's statistics for each HMM state in each context that was seen."""

    contexts: np.ndarray
    """Rows of a window of marked phones, and then the state."""
    sums: np.ndarray
    """Rows of sums, sums of squares, and a count."""

    @classmethod
    def gather(
        cls, model: Model, aligned: Iterable[tuple[np.ndarray, Alignment]], width: int, center: int
    ) -> Self:
        parts = [
            cls(np.zeros((0, width + 1), np.int32), np.zeros((0, 2 * model.gmms.dimension + 1)))
        ]
        for features, alignment in aligned:
            states = model.transitions.table["state"][alignment.transitions]
            sums = np.add.reduceat(moments(features), offsets_of(alignment.frames)[:-1])
            parts.append(
                cls(np.column_stack([alignment.windows(model, width, center), states]), sums)
            )
        return cls._merged(parts)

    @classmethod
    def _merged(cls, parts: list[Self]) -> Self:
        contexts, groups = unique_rows(np.concatenate([part.contexts for part in parts]))
        return cls(contexts, sum_groups(np.concatenate([part.sums for part in parts]), groups)[1])

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        """Parts wait until they outgrow the total, so the work grows only with their number."""
        waiting, room = [], 0
        for part in parts:
            waiting.append(part)
            if (room := room - len(part.contexts)) < 0:
                waiting = [cls._merged(waiting)]
                room = len(waiting[0].contexts)
        return cls._merged(waiting)


def _log_likelihood(sums: np.ndarray) -> np.ndarray:
    """Of each row's frames under their own Gaussian, less a constant for each frame."""
    size, counts = sums.shape[-1] // 2, np.maximum(sums[..., -1:], 1e-10)
    variances = sums[..., size:-1] / counts - (sums[..., :size] / counts) ** 2
    return -0.5 * sums[..., -1] * np.log(np.maximum(variances, _VARIANCE_FLOOR)).sum(axis=-1)


def _cluster(sums: np.ndarray) -> list[np.ndarray]:
    """Every set met while merging the most alike phones. ``sums`` is (phone, state, :)."""
    sets, sums = list(np.eye(len(sums), dtype=bool)), sums.copy()
    members, own = np.array(sets), _log_likelihood(sums).sum(axis=1)
    losses = np.full((len(sums), len(sums)), np.inf)
    alive = sums[..., -1].sum(axis=1) > 0

    def compare(one: int) -> None:
        loss = own[one] + own - _log_likelihood(sums[one] + sums).sum(axis=1)
        losses[one] = losses[:, one] = np.where(alive, loss, np.inf)
        losses[one, one] = np.inf

    for phone in np.flatnonzero(alive).tolist():
        compare(phone)
    while alive.sum() > 2:
        one, other = divmod(int(losses.argmin()), len(sums))
        sums[one] += sums[other]
        members[one] |= members[other]
        own[one], alive[other] = _log_likelihood(sums[one]).sum(), False
        losses[other] = losses[:, other] = np.inf
        compare(one)
        sets.append(members[one].copy())
    return sets


def make_questions(statistics: ContextStatistics, phones: PhoneSet, center: int) -> np.ndarray:
    """Sets of marked phones: those that begin, go on or end alike, and the word positions."""
    bases, states = base_of(statistics.contexts[:, center]), statistics.contexts[:, -1]
    sums = np.zeros((len(phones.names), 3, statistics.sums.shape[1]))
    np.add.at(sums, (bases, np.minimum(states, 2)), statistics.sums)
    sets = [found for part in ([0], [1], [2], [0, 1, 2]) for found in _cluster(sums[:, part])]
    marked = np.arange(phones.num_marked)
    marked[0] = phones.optional_silence  # the ends of an utterance count as silence
    questions = list(np.unique(sets, axis=0)[:, base_of(marked)])
    for positions in (
        *([position] for position in Position),
        [Position.BEGIN, Position.SINGLE],
        [Position.END, Position.SINGLE],
    ):
        questions.append(np.isin(position_of(marked), positions))
    return np.array([*questions, np.arange(phones.num_marked) == 0])


class _Split(NamedTuple):
    loss: float  # minus the gain in log-likelihood, so that the best split is the least
    node: int
    place: int
    question: int


def _best_split(
    statistics: ContextStatistics, questions: np.ndarray, node: int, rows: np.ndarray
) -> _Split:
    best, sums = _Split(0.0, node, 0, 0), statistics.sums[rows]
    total = sums.sum(axis=0)
    if total[-1] < 2 * _MIN_LEAF_FRAMES:
        return best
    for place in range(statistics.contexts.shape[1] - 1):
        phones, by_phone = sum_groups(sums, statistics.contexts[rows, place])
        counts = questions[:, phones] @ by_phone[:, -1]
        usable = np.flatnonzero(np.minimum(counts, total[-1] - counts) >= _MIN_LEAF_FRAMES)
        if len(usable):
            yes = questions[usable][:, phones] @ by_phone
            losses = _log_likelihood(total) - _log_likelihood(yes) - _log_likelihood(total - yes)
            # Questions that part the data alike differ only by rounding; take the first of them.
            question = int(np.argmax(losses <= losses.min() + 1e-3))
            best = min(best, _Split(round(losses[question], 2), node, place, usable[question]))
    return best


def grow_tree(
    statistics: ContextStatistics, phones: PhoneSet, roots: np.ndarray, center: int, leaves: int
) -> Tree:
    """Split the best leaf until there are ``leaves``. Silence and noise take no context.

    ``roots`` numbers the states of the base phones, for each (marked phone, state).
    """
    questions = make_questions(statistics, phones, center)
    contexts = statistics.contexts
    row_roots = roots[contexts[:, center], contexts[:, -1]]
    is_speech = ~np.isin(base_of(contexts[:, center]), (phones.silence, phones.unknown))
    rows = [np.flatnonzero(is_speech & (row_roots == root)) for root in range(roots.max() + 1)]
    nodes = [(LEAF, 0, 0, 0)] * len(rows)
    queue = [_best_split(statistics, questions, *leaf) for leaf in enumerate(rows)]
    heapq.heapify(queue)
    while len(queue) < leaves and queue[0].loss < 0:
        _, node, place, question = heapq.heappop(queue)
        nodes[node] = place, question, len(nodes), len(nodes) + 1
        yes = questions[question, contexts[rows[node], place]]
        for part in (rows[node][yes], rows[node][~yes]):
            heapq.heappush(queue, _best_split(statistics, questions, len(nodes), part))
            nodes.append((LEAF, 0, 0, 0))
            rows.append(part)
    table = np.array(nodes, NODE)
    table["question"][table["place"] == LEAF] = np.arange(len(queue))
    return Tree(contexts.shape[1] - 1, center, roots, table, questions)
