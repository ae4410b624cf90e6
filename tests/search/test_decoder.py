import math

import numpy as np
import pytest
import pywrapfst
from builders import CONTEXTS, random_task
from oracles import grammar_cost, paths, plain_hclg, trellis

from wfst_asr import Decoder, OptionError, SearchOptions
from wfst_asr.search.decoder import BeamSearch, SearchError
from wfst_asr.search.reference import reference_decode

SCALE = 0.3
WIDE = SearchOptions(math.inf, 3, 10**9, acoustic_scale=SCALE)


def decode(graph, scores, options=WIDE):
    decoder = Decoder(graph, options)
    decoder.advance(scores)
    return decoder.finish()


def total(best):
    return SCALE * best.acoustic_cost + best.graph_cost


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def task(rng, tmp_path):
    return random_task(rng, tmp_path)


@pytest.mark.parametrize("context", CONTEXTS, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_wide_beam_finds_openfsts_shortest_path(tmp_path, seed, context):
    rng = np.random.default_rng([seed, *context])
    task = random_task(rng, tmp_path, context, probabilities=seed == 1)
    scores = task.random_scores(rng, 30)
    everything = trellis(plain_hclg(task), task.model, scores, SCALE)
    [(words, cost)] = paths(pywrapfst.shortestpath(everything))
    best = decode(task.graph, scores).best_path()
    reference = reference_decode(task.graph, scores, SCALE)
    assert best.text.split() == [task.graph.words[word] for word in words]
    assert reference.words == words
    assert [total(best), reference.cost] == pytest.approx([cost, cost], abs=0.02)


@pytest.mark.parametrize(
    "options", [WIDE, SearchOptions(4, 3, 30, 5, SCALE)], ids=["wide", "tight"]
)
@pytest.mark.parametrize("size", [1, 7, 64, 149])
def test_the_size_of_the_blocks_changes_nothing(rng, task, size, options):
    scores, decoder = task.random_scores(rng, 150), Decoder(task.graph, options)
    for start in range(0, len(scores), size):
        decoder.advance(scores[start : start + size])
        decoder.advance(scores[:0])
    assert decoder.finish().arcs.tolist() == decode(task.graph, scores, options).arcs.tolist()


def test_an_utterance_leaves_no_trace_in_the_next(rng, task):
    decoder = Decoder(task.graph, WIDE)
    for frames in (80, 0, 5, 120, 1, 40):
        scores = task.random_scores(rng, frames)
        decoder.advance(scores)
        assert decoder.finish().arcs.tolist() == decode(task.graph, scores).arcs.tolist()


@pytest.mark.parametrize("beam", [0.5, 2, 6])
@pytest.mark.parametrize("active", [(1, 0), (10, 10), (1000, 0), (1000, 50)], ids=str)
def test_pruning_gives_a_real_path_that_is_no_better_than_the_best(rng, task, beam, active):
    scores = task.random_scores(rng, 60)
    lattice = decode(task.graph, scores, SearchOptions(beam, 2, *active, SCALE))
    assert lattice.frames[-1] == 60
    if lattice.complete:
        best = lattice.best_path()
        words = [task.graph.words.index(word.text) for word in best.words]
        assert total(best) >= reference_decode(task.graph, scores, SCALE).cost - 0.01
        assert best.lm_cost >= grammar_cost(task.parts.G, words) - 0.03


def test_the_raw_lattice_has_one_transition_for_each_frame_on_its_best_path(rng, task):
    scores, fst = task.random_scores(rng, 100), task.graph.fst
    raw = BeamSearch(fst, WIDE, SCALE).run(scores, lambda block: block.take(fst.pdfs, axis=1))
    links = raw.best_links(SCALE)
    links = links[links["transition"] != 0]
    pdfs = task.model.transitions.table["pdf"][abs(links["transition"])]
    assert links["acoustic_cost"] == pytest.approx(-scores[np.arange(100), pdfs], abs=1e-3)


def test_impossible_pdfs_are_avoided(rng, task):
    scores = task.random_scores(rng, 40)
    scores[rng.random(scores.shape) < 0.2] = -np.inf
    expected = reference_decode(task.graph, scores, SCALE)
    assert total(decode(task.graph, scores).best_path()) == pytest.approx(expected.cost, abs=0.01)


def test_a_frame_that_nothing_explains_is_named_and_the_decoder_goes_on(rng, task):
    scores, decoder = task.random_scores(rng, 20), Decoder(task.graph, WIDE)
    with pytest.raises(SearchError, match="frame 20"):
        decoder.advance(np.vstack([scores, np.full_like(scores, -np.inf)]))
    decoder.advance(scores)
    assert decoder.finish().arcs.tolist() == decode(task.graph, scores).arcs.tolist()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_score_that_is_not_a_likelihood_is_refused(rng, task, value):
    scores = task.random_scores(rng, 5)
    scores[3] = value
    with pytest.raises(OptionError, match="row 3"):
        decode(task.graph, scores)


def test_scores_of_the_wrong_width_are_refused(rng, task):
    with pytest.raises(OptionError, match=f"frames, {task.model.gmms.num_pdfs}"):
        decode(task.graph, task.random_scores(rng, 5)[:, 1:])


@pytest.mark.parametrize(
    "option",
    [{"beam": 0}, {"beam": np.nan}, {"lattice_beam": -1}, {"max_active": 0}, {"acoustic_scale": 0}],
)
def test_a_setting_out_of_range_is_refused(option):
    with pytest.raises(OptionError):
        SearchOptions(**option)
