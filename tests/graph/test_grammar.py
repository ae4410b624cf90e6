import gzip
import math

import kenlm
import numpy as np
import pytest
import pywrapfst
from builders import random_arpa, written
from oracles import grammar_cost, make_fst, outputs

from wfst_asr import FileError
from wfst_asr.fst.openfst import to_openfst
from wfst_asr.graph.user_grammar import load_grammar

TEXT = "0 1 go 0.5\n1 2 left\n1 2 right 1\n0 2 stop 2\n2 0.25\n"
SENTENCES = {"go left": 0.75, "go right": 1.75, "stop": 2.25}
WORDS = "<eps> 0\ngo 1\nleft 2\nright 3\nstop 4\n#0 5\n"


def sentences(source, words=None, beam=math.inf):
    grammar = load_grammar(source, words)
    found = outputs(to_openfst(grammar.fst), beam)
    return {" ".join(grammar.words[word] for word in key): cost for key, cost in found.items()}


def compiled(symbols=True):
    arcs = [(0, 1, 1, 0.5, 1), (1, 2, 2, 0, 2), (1, 3, 3, 1, 2), (0, 4, 4, 2, 2)]
    fst, table = make_fst(arcs, {2: 0.25}), pywrapfst.SymbolTable()
    for word in WORDS.split()[::2]:
        table.add_symbol(word)
    return fst.set_input_symbols(table).set_output_symbols(table) if symbols else fst


@pytest.mark.parametrize("order", [2, 3, 4])
def test_backing_off_only_where_needed_costs_what_kenlm_says(tmp_path, order):
    rng, words = np.random.default_rng(order), ["a", "b", "c", "d"]
    path = written(tmp_path / "lm.arpa", random_arpa(rng, words, order))
    grammar, oracle = load_grammar(path), kenlm.Model(str(path))
    G, backoff = to_openfst(grammar.fst), len(grammar.words)
    for _ in range(100):
        text = rng.choice(words, rng.integers(8)).tolist()
        labels, state, cost = [grammar.words.index(word) for word in text], 0, 0
        for label in [*labels, None]:
            while True:
                ways = {arc.ilabel: (float(arc.weight), arc.nextstate) for arc in G.arcs(state)}
                if float(G.final(state)) < math.inf:
                    ways[None] = float(G.final(state)), None
                step, state = ways.get(label) or ways[backoff]
                cost += step
                if label in ways:
                    break
        assert cost == pytest.approx(-math.log(10) * oracle.score(" ".join(text)), abs=1e-3)
        assert grammar_cost(G, labels) <= cost + 1e-3


FORMS = {
    "acceptor": TEXT,
    "transducer": "0 1 go go 0.5\n1 2 left left\n1 2 right right 1\n0 2 stop stop 2\n2 0.25\n",
    "Windows": "\ufeff" + TEXT.replace(" ", "\t").replace("\n", "\r\n"),
    "other state numbers": "7 30 go .5\n30 0 left\n\n30 0 right 1e0\n7 0 stop 2\n0 0.25",
    "sentence marks": "8 0 <s>\n" + TEXT.replace("2 0.25", "2 9 </s> 0.25\n9"),
    "dead ends": TEXT + "0 5 nowhere\n6 2 unreached\n0 2 never Infinity\n0 2 hardly 1e40\n1 1e10\n",
    "a final state first": "0 Infinity\n" + TEXT,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_text_fst_is_read_in_each_of_its_forms(tmp_path, form):
    assert sentences(written(tmp_path / "G.txt", FORMS[form])) == SENTENCES


def test_a_compressed_text_fst_is_read(tmp_path):
    (tmp_path / "G.txt.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert sentences(tmp_path / "G.txt.gz") == SENTENCES


def test_numbered_labels_are_looked_up_in_the_words_file(tmp_path):
    path = written(tmp_path / "G.txt", compiled(symbols=False).print())
    assert sentences(path, written(tmp_path / "other.txt", WORDS)) == SENTENCES
    written(tmp_path / "words.txt", WORDS)
    assert sentences(path) == SENTENCES


def test_an_output_label_is_not_taken_for_a_cost(tmp_path):
    path = written(tmp_path / "G.txt", "0 1 1 1\n1 2 5 0\n2 3 2 2\n3\n")
    assert sentences(path, written(tmp_path / "words.txt", WORDS)) == {"go left": 0}


def test_digits_are_words_when_there_is_no_words_file(tmp_path):
    assert sentences(written(tmp_path / "G.txt", "0 1 7\n0 1 0 2\n1\n")) == {"7": 0, "0": 2}


@pytest.mark.parametrize("kind", ["vector", "const"])
@pytest.mark.parametrize("arcs", ["identity", "to_log"])
def test_a_binary_fst_is_read(tmp_path, kind, arcs):
    fst = pywrapfst.convert(pywrapfst.arcmap(compiled(), map_type=arcs), kind)
    fst.write(str(tmp_path / "G.fst"))
    assert sentences(tmp_path / "G.fst") == sentences(fst) == SENTENCES


def test_a_binary_fst_with_no_symbols_needs_a_words_file(tmp_path):
    compiled(symbols=False).write(str(tmp_path / "G.fst"))
    with pytest.raises(FileError, match="--words"):
        load_grammar(tmp_path / "G.fst")
    with pytest.raises(FileError, match="label 4"):
        load_grammar(tmp_path / "G.fst", written(tmp_path / "few", WORDS.replace("stop 4", "")))
    assert sentences(tmp_path / "G.fst", written(tmp_path / "all", WORDS)) == SENTENCES


@pytest.mark.parametrize("kind", ["vector", "const"])
def test_a_binary_fst_cut_at_any_byte_is_refused(tmp_path, kind):
    data, path = pywrapfst.convert(compiled(), kind).write_to_string(), tmp_path / "G.fst"
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with pytest.raises(FileError, match=r"G\.fst"):
            load_grammar(path)


@pytest.mark.parametrize("kind", ["vector", "const"])
def test_a_binary_fst_with_any_byte_spoilt_is_read_or_refused(tmp_path, kind):
    data, path = pywrapfst.convert(compiled(), kind).write_to_string(), tmp_path / "G.fst"
    refused = 0
    for at in range(len(data)):
        for byte in (b"\xff", b"\x7f"):
            path.write_bytes(data[:at] + byte + data[at + 1 :])
            try:
                assert load_grammar(path).fst.num_states <= 3
            except FileError:
                refused += 1
    assert refused > len(data) // 2


def test_a_cycle_of_epsilons_is_removed_and_the_costs_kept(tmp_path):
    path = written(tmp_path / "G.txt", "0 1 <eps> 0.5\n1 0 <eps> 0.25\n1 2 go 1\n0 2 stop 2\n2\n")
    assert sentences(path) == {"go": 1.5, "stop": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 go\n1 x left\n2\n", ':2: .*"1 x left"'),
        ("0 1 go\n1 2 left 0,5\n2\n", ":2: "),
        ("0 1 go nan\n1\n", ":1: "),
        ("0 1 go -inf\n1\n", ":1: "),
        ("0 1 go go 1\n1 2 left\n2\n", ":2: "),
        ("0 1 go stop 1\n1\n", 'reads "go" and writes "stop"'),
        ("0 1 go\n1 2 left left\n2\n", ":2: "),
        ("0 1 go\n", "accepts nothing"),
        ("0 1 <eps>\n1\n", "no words"),
        ("0\n", "no words"),
        ("0 0 <eps> -1\n0 1 go\n1\n", "negative cost"),
    ],
)
def test_a_broken_text_fst_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        load_grammar(written(tmp_path / "G.txt", text))
