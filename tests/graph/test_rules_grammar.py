import itertools
import math
import random
import subprocess
import sys

import numpy as np
import pytest
import pywrapfst
from builders import random_lexicon, random_model, written
from jsgf_samples import HEADER, WORDS, jsgf_of, parses, random_rules
from oracles import grammar_cost, make_fst

from wfst_asr import FileError, Rules, build_graph
from wfst_asr.data.words import Vocabulary
from wfst_asr.fst.openfst import to_openfst
from wfst_asr.graph import rules as graph_rules
from wfst_asr.graph.rules import rules_grammar
from wfst_asr.graph.user_grammar import load_grammar

SENTENCES = [words for length in range(5) for words in itertools.product(WORDS, repeat=length)]


def compiled(text, words=WORDS):
    return rules_grammar(Rules.parse(text), Vocabulary(words))


def costs(grammar, sentences):
    G = to_openfst(grammar.fst)
    return [
        grammar_cost(G, [grammar.words.index(word) for word in words])
        if set(words) <= set(grammar.words)
        else math.inf
        for words in sentences
    ]


def assert_deterministic_with_no_epsilon_cycle(grammar):
    arcs = list(zip(*(column.tolist() for column in grammar.fst.all_arcs()), strict=True))
    assert len({arc[:2] for arc in arcs}) == len(arcs)
    assert all(arc[1] == (arc[2] or len(grammar.words)) for arc in arcs)
    epsilons = make_fst([arc for arc in arcs if not arc[2]], {0: 0})
    assert epsilons.properties(pywrapfst.ACYCLIC, True) == pywrapfst.ACYCLIC


@pytest.mark.parametrize(
    ("seed", "copied", "subsets"), [(0, 16, 4), (1, 0, 4), (2, 2, 1), (3, 1, 0)]
)
def test_random_grammars_have_the_costs_rules_and_tags_of_brute_force(
    monkeypatch, seed, copied, subsets
):
    monkeypatch.setattr(graph_rules, "_MAX_COPIED", copied)
    monkeypatch.setattr(graph_rules, "_SUBSETS_PER_STATE", subsets)
    rng, tagged = random.Random(seed), 0
    for _ in range(20):
        trees = random_rules(rng)
        text, expected = jsgf_of(trees), parses(trees, 4)
        try:
            grammar, rules = compiled(text)
        except FileError as error:
            assert set(expected) <= {()} and "recursion)" not in str(error), text
            continue
        assert_deterministic_with_no_epsilon_cycle(grammar)
        for words, cost in zip(SENTENCES, costs(grammar, SENTENCES), strict=True):
            best, rule, tags = expected.get(words, (math.inf, None, ()))
            assert cost == pytest.approx(best, abs=1e-4), (text, words)
            if match := rules.match(words):
                assert match.rule == rule and (match.tags in tags or ... in tags), (text, words)
                tagged += bool(match.tags) and ... not in tags
            assert bool(match) == bool(rule), (text, words)
    assert tagged > 20


@pytest.mark.parametrize(
    "body",
    [
        "(/1/ two | /9/ oh)* too | (/9/ two | /1/ oh)* tool",
        "(two | oh)* two" + " (two | oh)" * 40,
        "([two] [too] | [oh]*)*",
        "two [<a>] | two too <a> | [oh] <a>",
    ],
    ids=["loops at different costs", "2**40 subsets", "wordless loops", "recursion"],
)
def test_an_ambiguous_grammar_makes_a_small_graph(body):
    rng = np.random.default_rng(0)
    grammar, _ = compiled(f"{HEADER}public <a> = {body};")
    assert_deterministic_with_no_epsilon_cycle(grammar)
    assert len(grammar.fst.arcs) < 1000
    assert build_graph(grammar, random_model(rng), random_lexicon(rng)).words == grammar.words


@pytest.mark.parametrize(
    ("template", "item", "separator"),
    [
        ("({}) <big>", "a# [b#]", "|"),
        ("({})+ <big>", "[a#] [b#]", "|"),
        ("({}) [<a>]", "a# {tag} | a# b#", "|"),
        ("{}", "[a#]", " "),
        ("{}", "[please] turn a#*", "|"),
        ("{}", "(a# | a# b#) <big>", " | a0 | "),
    ],
)
def test_g_grows_no_faster_than_the_grammar_written_out(template, item, separator):
    items = separator.join(item.replace("#", str(number)) for number in range(300))
    big = "|".join(f"w{number}" for number in range(300))
    grammar, _ = compiled(f"{HEADER}public <a> = {template.format(items)}; <big> = {big};")
    assert len(grammar.fst.arcs) < 12 * 300


def test_phrases_share_their_beginnings_and_their_probability():
    grammar, _ = compiled("Turn on.\nturn off\nturn on two\nStop!", ["turn", "on", "off", "stop"])
    assert len(grammar.fst.arcs) == 5
    said = [text.split() for text in ["turn on", "turn on two", "stop", "turn"]]
    assert costs(grammar, said) == pytest.approx([math.log(4)] * 3 + [math.inf])


def test_words_are_spelled_as_the_lexicon_has_them_or_else_as_first_typed():
    listed = ["mr.", "x-ray", "twenty", "one", "Sie", "sie", "it's"]
    text = "Mr. Zork’s X-ray\n“Twenty-one”, ZORK'S\nSie\nsie\nIt’s [unk]"
    grammar, rules = compiled(text, listed)
    assert set(grammar.words) == {"<eps>", *listed, "Zork’s", "[unk]"}
    said = ["mr. Zork’s x-ray", "twenty one Zork’s", "Sie", "sie", "it's [unk]"]
    assert [rules.match(words.split()).rule for words in said] == text.split("\n")
    assert rules.match(["mr.", "Zork’s", "x", "ray"]) is None


def test_a_grammar_with_no_words_is_refused():
    with pytest.raises(FileError, match="no words"):
        compiled(HEADER + 'public <a> = <NULL> | "?" | "<eps>";')


def test_openfst_is_not_imported():
    code = (
        "import sys; from wfst_asr.graph.rules import *;"
        "rules_grammar(Rules.parse('yes'), Vocabulary([])); sys.exit('pywrapfst' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("text", [HEADER + "public <a> = b;", "lights on\nlights off\n"])
def test_a_grammar_given_as_a_language_model_points_to_its_own_option(tmp_path, text):
    with pytest.raises(FileError, match="with --grammar"):
        load_grammar(written(tmp_path / "commands", text))
