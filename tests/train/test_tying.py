from itertools import product

import numpy as np
import pytest

from wfst_asr.acoustic.phones import PhoneSet, Position, mark
from wfst_asr.train.tying import ContextStatistics, grow_tree

PHONES = PhoneSet.around(["a", "e", "p", "t", "unheard"])
SIL, A, E, P, T, UNHEARD = (mark(base, Position.SINGLE) for base in (0, 2, 3, 4, 5, 6))
CENTERS = {SIL: -9, A: 5, E: 6, P: -5, T: -4}
ROOTS = np.vstack([[-1] * 3, np.arange(21).reshape(7, 3).repeat(len(Position), axis=0)])
ROOTS = ROOTS.astype(np.int32)


def statistics(shift, frames=100):
    """Exact statistics of unit Gaussians, whose means ``shift`` moves by context."""
    contexts = np.array(list(product(CENTERS, CENTERS, CENTERS, range(3))), np.int32)
    means = np.array([CENTERS[row[1]] + shift(*row) for row in contexts.tolist()])
    return ContextStatistics(contexts, frames * np.column_stack([means, means**2 + 1, means**0]))


def pdfs(tree, *windows):
    return tree.pdfs(np.array(windows))


def after_a_vowel(left, phone, right, state):
    return 2.0 * (phone == P and state == 0 and left in (A, E))


def test_the_tree_finds_the_one_context_that_matters():
    tree = grow_tree(statistics(after_a_vowel), PHONES, ROOTS, 1, leaves=100)
    a, e, t, sil = pdfs(tree, [A, P, T], [E, P, A], [T, P, T], [SIL, P, E])
    assert tree.num_pdfs == 22
    assert a[0] == e[0] != t[0] == sil[0]
    assert a[1:].tolist() == t[1:].tolist()


def test_the_greatest_gain_comes_first_when_leaves_are_few():
    def shift(left, phone, right, state):
        return after_a_vowel(left, phone, right, state) + 0.5 * (phone == A and right == T)

    tree = grow_tree(statistics(shift), PHONES, ROOTS, 1, leaves=22)
    assert pdfs(tree, [A, P, T])[0, 0] != pdfs(tree, [T, P, T])[0, 0]
    assert pdfs(tree, [P, A, T]).tolist() == pdfs(tree, [P, A, P]).tolist()


@pytest.mark.parametrize(
    ("shift", "frames"),
    [(after_a_vowel, 3), (lambda left, phone, *_: 3.0 * (phone == SIL and left == A), 100)],
    ids=["too few frames", "silence"],
)
def test_rare_contexts_and_silence_are_not_split(shift, frames):
    assert grow_tree(statistics(shift, frames), PHONES, ROOTS, 1, leaves=100).num_pdfs == 21


def test_contexts_and_phones_that_were_never_seen_get_pdfs():
    tree = grow_tree(statistics(after_a_vowel), PHONES, ROOTS, 1, leaves=100)
    found = pdfs(tree, [UNHEARD, P, 0], [0, UNHEARD, A])
    assert found.min() >= 0 and len(np.unique(found)) == 6


def test_the_total_of_many_shards_sorts_each_row_only_a_few_times(monkeypatch):
    rng, sorted_rows, lexsort = np.random.default_rng(0), [], np.lexsort
    contexts, sums = rng.integers(30, size=(300, 20, 3)), rng.random((300, 20, 2))
    monkeypatch.setattr(np, "lexsort", lambda k: sorted_rows.append(k.shape[1]) or lexsort(k))
    total = ContextStatistics.total(map(ContextStatistics, contexts, sums))
    expected = np.zeros((30, 30, 30, 2))
    np.add.at(expected, tuple(contexts.reshape(-1, 3).T), sums.reshape(-1, 2))
    np.testing.assert_array_equal(total.contexts, np.argwhere(expected[..., 0]))
    np.testing.assert_allclose(total.sums, expected[expected[..., 0] > 0])
    assert sum(sorted_rows) <= 3 * 300 * 20
