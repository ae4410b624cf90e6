import math

import pytest
from lm_samples import assert_sums_to_one, listed, probability, random_text

from wfst_asr import OptionError, prune_lm, train_lm

MODEL = train_lm(random_text(0, 80), 3)
TABLE = listed(MODEL)
WORDS = [word for word in MODEL.words if word != "<s>"]


def relative_entropy_without(ngram):
    """Take out the n-gram, renormalise its history, and sum over every word."""
    history = ngram[:-1]
    before = {word: probability(TABLE, (*history, word)) for word in WORDS}
    backing = [w for w in WORDS if (*history, w) not in TABLE or w == ngram[-1]]
    shorter = {word: probability(TABLE, (*history[1:], word)) for word in backing}
    weight = sum(before[word] for word in backing) / sum(shorter.values())
    chance = TABLE["</s>" if history[0] == "<s>" else history[0],][0]
    chance *= math.prod(probability(TABLE, history[:n]) for n in range(2, len(history) + 1))
    return chance * sum(before[w] * math.log(before[w] / (weight * shorter[w])) for w in backing)


@pytest.mark.parametrize("threshold", [1e-5, 3e-4, 2e-3, 1])
def test_what_stays_is_what_brute_force_finds_costly_and_its_parts(threshold):
    costly = {
        g for g in TABLE if len(g) == 1 or math.expm1(relative_entropy_without(g)) >= threshold
    }
    expected = (costly | {g[1:] for g in costly} | {g[:-1] for g in costly}) - {()}
    pruned = prune_lm(MODEL, threshold=threshold)
    assert {g: p for g, (p, _) in listed(pruned).items()} == {g: TABLE[g][0] for g in expected}
    assert_sums_to_one(pruned)


@pytest.mark.parametrize("size", [11, 12, 37, 100, 10**6])
def test_a_size_is_met_exactly(size):
    model = train_lm(random_text(1, 40), 5)
    pruned = prune_lm(model, size=size)
    assert len(listed(pruned)) == min(size, len(listed(model)))
    assert_sums_to_one(pruned)


def test_a_threshold_of_zero_changes_nothing():
    found = listed(prune_lm(MODEL, threshold=0))
    assert found == {ngram: pytest.approx(values, rel=1e-3) for ngram, values in TABLE.items()}


@pytest.mark.parametrize(
    "settings", [{}, {"size": 5}, {"threshold": math.nan}, {"size": 50, "threshold": 0.1}]
)
def test_an_impossible_target_is_refused(settings):
    with pytest.raises(OptionError):
        prune_lm(MODEL, **settings)
