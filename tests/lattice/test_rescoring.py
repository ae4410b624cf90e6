import math
from dataclasses import replace

import kenlm
import numpy as np
import pytest
from builders import random_arpa, random_gmms, random_model, random_task, written
from lattice_samples import WORDS, all_paths, make_lattice, random_lattice, sentences_lattice

from wfst_asr import MismatchError, Mixture, OptionError, Recognizer, train_class_lm
from wfst_asr.lattice import rescoring


class Remembering:
    """Its state is the whole history, as a neural model's is."""

    start = ()

    def __init__(self, cost=lambda words: sum(map(ord, "".join(words))) % 17 / 8):
        self.cost, self.calls = cost, []

    def advance(self, state, word):
        self.calls.append((state, word))
        return self.cost((*state, word)), (*state, word)

    def final_cost(self, state):
        return self.cost((*state, "."))

    def sentence(self, text):
        words = (*text.split(), ".")
        return sum(self.cost(words[: end + 1]) for end in range(len(words)))


def assert_rescored(lattice, rescored, cost):
    expected = sorted((p.text, p.cost - p.lm_cost + cost(p.text)) for p in all_paths(lattice))
    found = sorted((path.text, path.cost) for path in all_paths(rescored))
    assert [text for text, _ in found] == [text for text, _ in expected]
    assert [c for _, c in found] == pytest.approx([c for _, c in expected], abs=1e-3)


def sausage(length):
    rng = np.random.default_rng(0)
    rows = [(s, s + 1, w, rng.uniform(0, 4), 1, 0) for s in range(length) for w in range(1, 6)]
    return make_lattice(rows, 20 * np.arange(length + 1))


def test_a_table_of_bigrams_gives_the_worked_probability():
    class Table:
        start = "start"

        def advance(self, state, word):
            rows = {"start": "6121", "today": "1531", "is": "1171", "sunny": "1126"}
            tenths = int(rows[state][["today", "is", "sunny", "end"].index(word)])
            return -math.log(tenths / 10), word

        def final_cost(self, state):
            return self.advance(state, "end")[0]

    lattice = sentences_lattice({"today is sunny": 0.5, "sunny is today": 0.5})
    best = lattice.rescore(Table()).best_path()
    assert (best.text, math.exp(-best.lm_cost)) == ("today is sunny", pytest.approx(0.126))


@pytest.mark.parametrize("seed", range(10))
def test_without_pruning_any_object_scores_every_path_and_is_asked_nothing_twice(seed):
    lattice, lm = random_lattice(seed), Remembering()
    assert_rescored(lattice, lattice.rescore(lm, math.inf, 10**6), lm.sentence)
    assert len(lm.calls) == len(set(lm.calls))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("limits", [(0, 1), (2, 2), (math.inf, 1)], ids=str)
def test_pruned_rescoring_leaves_true_paths_with_true_costs(seed, limits):
    lattice, lm = random_lattice(seed), Remembering()
    rescored = lattice.rescore(lm, *limits)
    paths, texts = all_paths(rescored), {path.text for path in all_paths(lattice)}
    assert {arc for path in paths for arc in path.arcs} == set(range(len(rescored.arcs)))
    for path in paths:
        assert path.text in texts and path.lm_cost == pytest.approx(lm.sentence(path.text))


def test_the_default_beam_finds_the_best_path_with_few_calls():
    lattice, lm = sausage(5), Remembering()
    best = min(all_paths(lattice), key=lambda path: path.cost + lm.sentence(path.text))
    assert lattice.rescore(lm).best_path().text == best.text
    lm.calls.clear()
    long = sausage(200)
    assert len(long.rescore(lm).best_path().words) == 200
    assert len(lm.calls) <= 10 * len(long.arcs)


def test_a_model_that_forbids_everything_leaves_the_acoustics_to_decide():
    lattice = sausage(6)
    best = lattice.rescore(Remembering(lambda words: math.inf)).best_path()
    assert best.text == lattice.best_path().text
    assert best.lm_cost == pytest.approx(7 * 100 * math.log(10))


def test_a_cost_that_is_not_a_number_is_refused():
    with pytest.raises(OptionError, match="nan"):
        sausage(2).rescore(Remembering(lambda words: math.nan))


def test_a_models_own_exception_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        sausage(2).rescore(Remembering(lambda words: 1 / 0))


@pytest.fixture
def arpas(tmp_path):
    rng = np.random.default_rng(0)
    return [written(tmp_path / f"{n}.arpa", random_arpa(rng, WORDS[1:], n)) for n in (2, 4)]


def test_a_mixture_gives_each_word_the_weighted_sum_of_kenlms_probabilities(arpas):
    models = [kenlm.Model(str(path)) for path in arpas]

    def cost(text):
        scores = [[row[0] for row in model.full_scores(text)] for model in models]
        return -np.log([0.3, 0.7] @ 10 ** np.array(scores)).sum()

    lattice = random_lattice(1)
    assert_rescored(lattice, lattice.rescore(Mixture(arpas, [0.3, 0.7])), cost)


def test_a_class_model_rescores_as_it_scores_sentences(tmp_path):
    rng = np.random.default_rng(0)
    text = "".join(" ".join(rng.choice(WORDS[2:], 5)) + "\n" for _ in range(50))
    lm, lattice = train_class_lm(written(tmp_path / "text.txt", text), 2), random_lattice(2)
    assert_rescored(lattice, lattice.rescore(lm), lm.cost)


def test_a_lattice_that_would_grow_too_large_is_pruned_instead(arpas, monkeypatch, caplog):
    lattice = sausage(40)
    exact = lattice.rescore(arpas[1])
    monkeypatch.setattr(rescoring, "MAX_ARCS", 0)
    pruned = lattice.rescore(arpas[1])
    assert len(pruned.arcs) <= 10 * len(lattice.arcs) < len(exact.arcs)
    assert pruned.best_path() == exact.best_path() and "pruned" in caplog.text


def test_nbest_rescoring_calls_in_batches_and_ranks_by_the_mixed_cost():
    lattice, lm, sizes = random_lattice(3), Remembering(), []

    def scorer(texts):
        sizes.append(len(texts))
        return map(lm.sentence, texts)

    found = lattice.rescore_nbest(scorer, 10, weight=0.25, batch_size=4)
    paths = all_paths(lattice)[:10]
    expected = sorted((p.cost + (lm.sentence(p.text) - p.lm_cost) / 4, p.text) for p in paths)
    assert [(each.cost, each.text) for each in found] == [
        (pytest.approx(c), t) for c, t in expected
    ]
    assert sizes == [4, 4, 2]
    with pytest.raises(OptionError, match="1 costs for 10"):
        lattice.rescore_nbest(lambda texts: [0], 10)


def test_acoustic_rescoring_sums_the_new_models_scores_along_each_arc(tmp_path):
    rng = np.random.default_rng(0)
    task = random_task(rng, tmp_path)
    old, features = task.model, rng.normal(size=(600, task.model.gmms.dimension))
    whole = Recognizer(task.graph, old, lattice_beam=1).decode_features(features).lattice
    lattice = whole.prune(0.5)
    assert lattice.best_path(phones=True) == whole.best_path(phones=True)
    new = replace(old, emissions=random_gmms(rng, [2] * old.gmms.num_pdfs, old.gmms.dimension))
    scores, pdfs = new.gmms.scorer(features), old.transitions.table["pdf"]
    for arc in lattice.rescore_acoustics(new, features=features).arcs:
        runs = lattice.runs[arc["first_run"] :][: arc["num_runs"]]
        frames = np.arange(lattice.frames[arc["source"]], lattice.frames[arc["target"]])
        expected = -scores[frames, np.repeat(pdfs[runs["transition"]], runs["frames"])].sum()
        assert arc["acoustic_cost"] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(MismatchError, match="another tree"):
        lattice.rescore_acoustics(random_model(rng), features=features)
    with pytest.raises(MismatchError, match="shape"):
        lattice.rescore_acoustics(new, features=features[1:])
