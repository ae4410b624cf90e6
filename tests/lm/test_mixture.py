import math

import numpy as np
import pytest
from lm_samples import assert_sums_to_one, distribution, listed, random_text, unigram_model

from wfst_asr import (
    LanguageModel,
    Mixture,
    OptionError,
    merge_lm,
    perplexity,
    train_class_lm,
    train_lm,
)
from wfst_asr._kernels.ngram import advance

FIRST, SECOND = train_lm(random_text(0), 3), train_lm(random_text(1, first=4), 2, vocabulary=6)
CLASSES = train_class_lm(random_text(2, first=2), 3, 2)
MODELS = [FIRST, CLASSES, Mixture([FIRST, SECOND, CLASSES], [3, 0, 1]), Mixture([SECOND, CLASSES])]


def test_a_model_shares_its_unknown_word_among_the_words_that_it_lacks(tmp_path):
    one = unigram_model(tmp_path / "1", {"a": 0.5, "</s>": 0.2, "<unk>": 0.3})
    two = unigram_model(tmp_path / "2", {"A": 0.1, "B": 0.2, "C": 0.3, "</s>": 0.3, "[UNK]": 0.1})
    mixture = Mixture([one, two], [3, 1])
    assert distribution(mixture, mixture.start) == pytest.approx(
        {"a": 0.4, "B": 0.125, "C": 0.15, "</s>": 0.225, "<unk>": 0.1}
    )
    assert mixture.cost("zebra") == pytest.approx(-math.log(0.1 * 0.225))


def test_models_with_no_unknown_word_or_no_end_still_mix_soundly(tmp_path):
    closed = unigram_model(tmp_path / "1", {"us": 0.5, "US": 0.25, "</s>": 0.25})
    endless = unigram_model(tmp_path / "2", {"us": 0.5, "b": 0.25, "<unk>": 0.25})
    for models in [closed, endless], [endless, closed], [endless, endless]:
        assert_sums_to_one(Mixture(models))
        assert_sums_to_one(merge_lm(Mixture(models)))
    assert Mixture([endless, endless]).cost("b") == pytest.approx(math.log(4))
    assert Mixture([closed, closed]).cost("b") == pytest.approx(math.log(4e100))


@pytest.mark.parametrize("model", MODELS)
def test_every_kind_of_model_sums_to_one(model):
    assert isinstance(model, LanguageModel)
    assert_sums_to_one(model)


@pytest.mark.parametrize("model", MODELS)
def test_components_and_perplexity_agree_with_scoring_word_by_word(model):
    words = [f"W{number}" for number in range(15)]
    components, lines = model.components(words), random_text(3, 20, words=15)
    assert model.components(words) is components
    for line in lines:
        costs = []
        for nodes, tokens, extra_costs, history, end_token, end_cost in components:
            costs.append([])
            for word in (int(word[1:]) for word in line.split()):
                cost, history = advance(nodes, history, tokens[word])
                costs[-1].append(cost + float(extra_costs[word]))
            costs[-1].append(advance(nodes, history, end_token)[0] + end_cost)
        assert -np.log(np.exp(-np.array(costs)).sum(0)).sum() == pytest.approx(model.cost(line))
    mean = sum(map(model.cost, lines)) / sum(len(line.split()) + 1 for line in lines)
    assert perplexity(model, lines).with_oovs == pytest.approx(math.exp(mean))


def test_perplexity_is_given_with_and_without_unknown_words(tmp_path):
    model = unigram_model(tmp_path / "lm", {"a": 0.5, "</s>": 0.4, "<unk>": 0.1})
    result = perplexity(model, ["A zebra. A!"])
    assert (result.sentences, result.words, result.oovs) == (2, 3, 1)
    assert result.without_oovs == pytest.approx((0.5 * 0.4) ** (-1 / 2))
    assert result.with_oovs == pytest.approx((0.5 * 0.1 * 0.4 * 0.5 * 0.4) ** (-1 / 5))


def test_fitted_weights_reproduce_the_held_out_frequencies(tmp_path):
    one = unigram_model(tmp_path / "1", {"a": 0.8, "b": 0.1, "</s>": 0.1})
    two = unigram_model(tmp_path / "2", {"a": 0.1, "b": 0.8, "</s>": 0.1})
    fitted = Mixture([one, two], [0, 1]).fitted(["a a b zebra"])
    assert fitted.weights == pytest.approx((5 / 7, 2 / 7), abs=1e-5)  # 0.1 + 0.7 w = 0.9 * 2/3


def test_a_merged_model_lists_every_ngram_with_its_mixed_probability():
    mixture = Mixture([SECOND, FIRST], [0.3, 0.7])
    merged = merge_lm(mixture)
    table = listed(merged)
    assert set(table) == set(listed(FIRST)) | set(listed(SECOND))
    for (*history, word), (chance, _) in table.items():
        state = (0, 0)
        for earlier in history:
            state = mixture.advance(state, earlier)[1]
        assert chance == pytest.approx(distribution(mixture, state).get(word, 0), rel=1e-5)
    assert_sums_to_one(merged)


def test_a_class_model_is_not_merged():
    with pytest.raises(OptionError, match="class model"):
        merge_lm(Mixture([FIRST, CLASSES]))


@pytest.mark.parametrize("weights", [[1], [0, 0], [2, -1], [1, math.nan], [math.inf, 1]])
def test_senseless_weights_are_refused(weights):
    with pytest.raises(OptionError, match="weights"):
        Mixture([FIRST, SECOND], weights)
