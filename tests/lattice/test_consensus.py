from itertools import pairwise

import numpy as np
import pytest
from lattice_samples import (
    all_paths,
    make_lattice,
    path_probabilities,
    random_lattice,
    sentences_lattice,
)
from rapidfuzz.distance import Levenshtein

from wfst_asr import Hypothesis, OptionError, Span, combine, tune
from wfst_asr.lattice.confidence import fit_calibration, normalised_cross_entropy

SPLIT = {"a b c": 0.4, "a d x": 0.3, "a d y": 0.3}


def test_consensus_can_be_a_sentence_that_no_path_has():
    lattice = sentences_lattice(SPLIT)
    assert (lattice.best_path().text, lattice.consensus().text) == ("a b c", "a d c")
    assert [word[1:3] for word in lattice.consensus().words] == [(0, 0.3), (0.3, 0.6), (0.6, 0.9)]


def test_a_slot_sums_the_paths_that_agree():
    slots = [slot.posteriors for slot in sentences_lattice(SPLIT).confusion_network()]
    expected = [{"a": 1}, {"d": 0.6, "b": 0.4}, {"c": 0.4, "x": 0.3, "y": 0.3}]
    assert slots == [pytest.approx(slot) for slot in expected]


@pytest.mark.parametrize("seed", range(20))
def test_each_slot_sums_to_one_and_the_winners_are_the_consensus(seed):
    lattice = random_lattice(seed)
    network, words = lattice.confusion_network(), lattice.consensus().words
    assert [sum(slot.posteriors.values()) for slot in network] == pytest.approx([1] * len(network))
    assert [word[:3] for word in network.best_path().words] == [word[:3] for word in words]
    assert all(one.start <= one.end <= other.start for one, other in pairwise(words))


def test_consensus_has_fewer_expected_errors_than_the_best_path():
    def risk(text, paths):
        edits = [Levenshtein.distance(text.split(), path.text.split()) for path in paths]
        return path_probabilities(paths) @ edits

    gains = []
    for lattice in map(random_lattice, range(60)):
        paths = all_paths(lattice)
        gains.append(risk(paths[0].text, paths) - risk(lattice.consensus().text, paths))
    # The recursion minimises an upper bound, so it may lose a little now and then.
    assert np.mean(gains) > 0.05 and min(gains) > -0.2


def test_an_hour_of_speech_is_aligned_in_one_piece():
    # The best path says "two" at each turn, but two paths together favour "too".
    rows, choices = [], [(1, 1.0), (2, 1.2), (2, 1.3)]
    for state in range(12_000):
        rows += [(state, state + 1, word, cost, 0, 0) for word, cost in choices]
    assert make_lattice(rows, 30 * np.arange(12_001)).consensus().text.split() == ["too"] * 12_000


def test_a_lattice_of_silence_has_no_words():
    lattice = make_lattice([(0, 1, 0, 1, 1, 1)], [0, 0])
    assert lattice.consensus().words == lattice.best_path(confidences=True).words == ()
    assert len(lattice.confusion_network()) == len(combine([lattice, lattice])) == 0


def test_confidence_falls_with_competition():
    values = [
        sentences_lattice({"a b": p, "a c": 1 - p}).best_path(confidences=True).words[1].confidence
        for p in (0.9999, 0.9, 0.6)
    ]
    assert 1 > values[0] > 0.9 > values[1] > values[2] > 0


def test_calibration_recovers_the_weights_that_made_the_data():
    rng, weights = np.random.default_rng(0), [1.0, 0.5, -1.0, 0.0, 0.3, -0.6]
    rows = np.column_stack([np.ones(20_000), rng.normal(size=(20_000, 5))])
    right = rng.random(len(rows)) < 1 / (1 + np.exp(-rows @ weights))
    assert fit_calibration(rows, right) == pytest.approx(weights, abs=0.06)


def test_cross_entropy_is_normalised_by_that_of_the_mean_accuracy():
    values, right = np.array([0.75, 0.25]), np.array([True, False])
    assert normalised_cross_entropy(values, right) == pytest.approx(1 + np.log2(0.75))


def test_tuning_finds_the_settings_that_made_the_references():
    lattices = {str(seed): random_lattice(seed).weighted(1, 0) for seed in range(25)}
    truth = {name: all_paths(each.weighted(2, -2))[0].text for name, each in lattices.items()}
    best = tune(lattices, truth)
    assert best.wer == 0 < best.wer_before and best.cross_entropy is None
    assert {name: best.apply(each).best_path().text for name, each in lattices.items()} == truth


def test_tuning_learns_that_a_sure_system_is_often_wrong():
    lattices = {str(number): sentences_lattice({"a b": 1}) for number in range(200)}
    best = tune(lattices, {name: "a b" if int(name) % 2 else "x y" for name in lattices})
    words = best.apply(lattices["0"]).best_path(confidences=True).words
    assert [word.confidence for word in words] == pytest.approx([0.5, 0.5], abs=0.03)


def test_combining_lattices_averages_their_posteriors_in_any_case():
    one = sentences_lattice({"a b": 0.6, "a c": 0.4})
    other = sentences_lattice({"A C": 0.8, "A D": 0.2})
    assert combine([one, other])[1].posteriors == pytest.approx({"c": 0.6, "b": 0.3, "D": 0.1})
    assert combine([one, other], [9, 1]).best_path().text == "a b"


def said(text, confidence=None):
    """A word every 0.3 seconds, and none at a dash."""
    spans = (Span(w, 0.3 * i, 0.3 * i + 0.3, confidence) for i, w in enumerate(text.split()))
    return Hypothesis(tuple(span for span in spans if span.text != "-"))


def test_a_vote_mends_what_only_one_system_has_wrong():
    systems = [said("x b c - e"), said("a - c d e"), said("a b y - e f")]
    assert combine(systems).best_path().text == "a b c e"


def test_confidence_settles_a_tied_vote():
    assert combine([said("a b", 0.4), said("a c", 0.9)]).best_path().text == "a c"


def test_equal_words_far_apart_in_time_do_not_vote_together():
    systems = [said("a - - - -"), said("- - - - a"), said("")]
    assert combine(systems).best_path().text == ""


@pytest.mark.parametrize("weights", [[1], [1, 0], [1, np.nan], [1, -1]], ids=str)
def test_weights_that_do_not_fit_the_systems_are_refused(weights):
    with pytest.raises(OptionError, match="weights"):
        combine([said("a"), said("b")], weights)
