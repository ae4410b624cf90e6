import numpy as np
import pytest
from builders import CONTEXTS, Task, random_lexicon, random_model, random_task, word_loop, written
from oracles import assert_equivalent, chain, compose, plain_hclg, random_inputs, translations

from wfst_asr import Lexicon, LimitError, MismatchError, OptionError, Transducers, build_graph
from wfst_asr.acoustic.hmm import EXIT
from wfst_asr.fst.openfst import to_openfst

ENGINES = ["native", "openfst"]
GRAMMARS = {
    "non-deterministic": "0 1 two 0.5\n0 2 two 1.5\n1 3 oh\n2 3 too 0.25\n3 0 either 1\n3 0.5\n",
    "late choice": "0 1 oh 1\n0 2 oh 2\n1 1 two 1\n2 2 two 1\n1 3 too\n2 3 tool\n3\n",
    "epsilon cycle": "0 1 <eps> 0.5\n1 0 <eps> 0.25\n1 2 two 1\n0 2 too 2\n2 0 oh\n2 0.5\n",
    "epsilon loop": "0 0 <eps>\n0 1 tool\n1 1 <eps> 1\n1 0 pause\n1\n",
    "epsilon chain": "0 1 <eps> 1\n1 2 <eps> -0.5\n2 3 oh\n0 3 two\n3 4 <eps>\n4 0 too\n4\n",
    "one homophone at the end": "0 1 two 1\n0 2 too 2\n1\n2 3 oh\n3\n",
}


def assert_equals_plain_composition(task, engine):
    plain, built = plain_hclg(task), to_openfst(task.build(engine=engine).fst.to_fst())
    assert_equivalent(plain, built, 1 / 1024, 150)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("context", [*CONTEXTS, (3, 0), (3, 2)], ids=str)
@pytest.mark.parametrize("order", [1, 2, 3])
def test_an_ngram_graph_equals_the_plain_composition(tmp_path, order, context, engine):
    rng = np.random.default_rng([order, *context])
    task = random_task(rng, tmp_path, context, order != 2, order, [0, 0.5, 0.2][order - 1])
    assert_equals_plain_composition(task, engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("context", [(1, 0), (3, 1)], ids=str)
@pytest.mark.parametrize("grammar", GRAMMARS)
def test_a_users_graph_equals_the_plain_composition(tmp_path, grammar, context, engine):
    rng = np.random.default_rng(len(grammar))
    lm = written(tmp_path / "G.txt", GRAMMARS[grammar])
    task = Task(lm, random_model(rng, *context), random_lexicon(rng, True))
    assert_equals_plain_composition(task, engine)


@pytest.mark.parametrize("context", CONTEXTS, ids=str)
def test_every_path_has_the_pdfs_that_the_tree_gives_its_phones(tmp_path, context):
    task = random_task(np.random.default_rng(context), tmp_path, context)
    tree, (width, center) = task.model.tree, context
    inputs = random_inputs(to_openfst(task.graph.fst.to_fst()), 40, 150)
    assert len(inputs) > 10
    for labels in inputs:
        rows = task.model.transitions.table[list(labels)].tolist()
        phones = [0] * center + [row[0] for row in rows if row[3] == EXIT] + [0] * width
        expected_state = 0
        for phone, state, pdf, after, *_ in rows:
            place, question, yes, no = tree.nodes[tree.roots[phone, state]]
            while place >= 0:
                answer = tree.questions[question, phones[place]]
                place, question, yes, no = tree.nodes[yes if answer else no]
            assert (phone, state, pdf) == (phones[center], expected_state, question)
            expected_state = max(after, 0)
            phones = phones[after == EXIT :]


def test_l_charges_for_the_pronunciation_and_for_each_gap(tmp_path):
    lexicon = written(tmp_path / "lexicon.txt", "x 0.25 a b\nx 1.0 c\n")
    lm, model = written(tmp_path / "G.txt", word_loop("x")), random_model(np.random.default_rng(0))
    L = Transducers(lm, model, lexicon, silence_probability=0.2).L
    spoken = [L.input_symbols().find(phone) for phone in ("SIL", "a_B", "b_E", "c_S")]
    assert translations(L.arcsort("ilabel"), spoken) == pytest.approx(
        {(1, 1): -np.log(0.2 * 0.25 * 0.8 * 0.8)}, abs=1e-4
    )


def test_two_ways_through_a_grammar_for_the_same_words_add_their_probabilities(tmp_path):
    model = random_model(np.random.default_rng(0))
    twice = written(tmp_path / "twice.txt", "0 1 c 1\n0 2 c 2\n1\n2\n")
    once = written(tmp_path / "once.txt", f"0 1 c {-np.logaddexp(-1, -2)}\n1\n")
    first, second = (to_openfst(build_graph(lm, model).fst.to_fst()) for lm in (twice, once))
    assert_equivalent(first, second, 1 / 1024, 60)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cost", [1, 50])
def test_a_grammar_that_cannot_be_determinized_is_stopped(tmp_path, cost, engine):
    lm = written(tmp_path / "G.txt", f"0 1 c\n0 2 c\n1 1 c\n2 2 c {cost}\n1 3 ab\n2 3 cab\n3\n")
    with pytest.raises(LimitError, match=r"G\.txt.*not determinizable"):
        build_graph(lm, random_model(np.random.default_rng(0)), engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_grammar_whose_sentences_all_need_a_missing_word_is_refused(tmp_path, engine):
    lm = written(tmp_path / "G.txt", "0 1 c\n1 2 zebra\n2\n")
    with pytest.raises(MismatchError, match=r"every sentence of .*G\.txt"):
        build_graph(lm, random_model(np.random.default_rng(0)), engine=engine)


def test_sentences_with_a_missing_word_leave_no_dead_ends_in_the_graph(tmp_path):
    lm = written(tmp_path / "G.txt", "0 1 cab\n1 2 zebra\n0 2 c\n2\n")
    built = to_openfst(build_graph(lm, random_model(np.random.default_rng(0))).fst.to_fst())
    assert built.copy().connect().num_states() == built.num_states()


def test_the_grammars_spelling_is_kept_whatever_the_lexicons_case(tmp_path):
    lm = written(tmp_path / "G.txt", word_loop(["Two", "TWO"]))
    model = random_model(np.random.default_rng(0))
    graph = build_graph(lm, model, Lexicon.from_dict({"two": "A B"}))
    assert list(graph.words) == ["<eps>", "Two", "TWO"]
    assert compose(to_openfst(graph.fst.to_fst()), chain([2, 1])).num_states()


@pytest.mark.parametrize(
    "option", [{"engine": "other"}, {"silence_probability": 1}, {"silence_probability": np.nan}]
)
def test_a_setting_out_of_range_is_refused(tmp_path, option):
    lm = written(tmp_path / "G.txt", word_loop("c"))
    with pytest.raises(OptionError):
        build_graph(lm, random_model(np.random.default_rng(0)), **option)
