import math
import random
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import pywrapfst
from builders import written
from lattice_samples import all_paths, make_lattice, random_lattice, sentence_costs

from wfst_asr import FileError, Lattice, OptionError, Span, read_ctm

AWKWARD = ["<eps>", "'em", 'a"b\\', "<b>&amp;", "naïve", "!NULL", "x=1#", "o'", "<s>"]

WORDS_ON_NODES = """\
# Nodes come in no order, and scores are in base 10.
VERSION=1.0 UTTERANCE=hello
base=10 lmscale=2 wdpenalty=-1
NODES=5 LINKS=5
I=0 t=0.90 W=!NULL
I=1 t=0.50 W="new york"
I=2 t=0.00 W=!NULL
I=3 time=0.50 WORD=caf\\303\\251
I=4 t=0.90 W='em
J=0 S=2 E=1 a=-10 l=-1
J=1 S=2 E=3 a=-8 l=-3
J=2 S=1 E=4 a=-4
J=3 START=3 END=4 acoustic=-4
J=4 S=4 E=0
"""


@pytest.mark.parametrize("seed", range(10))
def test_openfst_finds_the_same_best_and_total_cost(seed):
    lattice = random_lattice(seed)
    fst, costs = lattice.to_fst(), [path.cost for path in all_paths(lattice)]
    best, total = (
        float(pywrapfst.shortestdistance(each, reverse=True)[0])
        for each in (fst, pywrapfst.arcmap(fst, map_type="to_log"))
    )
    assert best == pytest.approx(costs[0], abs=1e-4)
    assert total == pytest.approx(-math.log(sum(math.exp(-cost) for cost in costs)), abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("form", ["fst", "slf", "slf.gz"])
def test_a_round_trip_keeps_each_sentence_once_with_its_cost_and_times(tmp_path, seed, form):
    lattice = random_lattice(seed, AWKWARD)
    if form == "fst":
        back = Lattice.from_fst(lattice.to_fst(), frames=lattice.frames)
    else:
        lattice.write_slf(tmp_path / f"a.{form}")
        back = Lattice.read_slf(tmp_path / f"a.{form}")
    assert sentence_costs(back) == pytest.approx(sentence_costs(lattice), abs=5e-3)
    assert len(all_paths(back)) == len(sentence_costs(lattice))
    assert back.best_path().words == lattice.best_path().words


def compiled(text):
    compiler = pywrapfst.Compiler(acceptor=True, keep_state_numbering=True)
    compiler.write(text)
    return compiler.compile()


def test_an_fst_may_have_any_start_several_finals_and_dead_ends():
    fst = compiled("3 1 1 1\n1 0 2 0.5\n3 2 2\n4 1 2\n1 2\n0 0.25\n")
    lattice = Lattice.from_fst(fst, ["", "a", "b"])
    assert sentence_costs(lattice) == {"a b": 1.75, "a": 3}
    assert lattice.consensus().text == "a b"


@pytest.mark.parametrize(
    ("text", "message"), [("0 0 1\n0\n", "cycle"), ("0 1 1\n", "no path"), ("0 1 7\n1\n", "7")]
)
def test_an_fst_that_is_no_lattice_is_refused(text, message):
    with pytest.raises(OptionError, match=message):
        Lattice.from_fst(compiled(text), ["", "a"])


def test_slf_with_words_on_nodes_is_scored_as_its_header_says(tmp_path):
    lattice = Lattice.read_slf(written(tmp_path / "a.slf", WORDS_ON_NODES))
    scores = {"new york 'em": -14 - 2 * 1 - 2, "café 'em": -12 - 2 * 3 - 2}
    expected = {text: -score * math.log(10) / 2 for text, score in scores.items()}
    assert sentence_costs(lattice) == pytest.approx(expected)
    assert lattice.best_path().words == (Span("new york", 0, 0.5), Span("'em", 0.5, 0.9))


def test_a_partial_lattice_stays_partial_in_slf(tmp_path):
    replace(random_lattice(0), complete=False).write_slf(tmp_path / "a.slf")
    assert not Lattice.read_slf(tmp_path / "a.slf").complete


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a=-10", "a=-1,5", ":10: a=-1,5 is not a number"),
        ("a=-10", "a=nan", ":10: a=nan"),
        ("a=-10", "a=-1e300", "a cost is not"),
        ("E=1", "E=9", ":10: E=9 is not 0 to 4"),
        ("J=1", "J=0", ":11: link 0 is defined twice"),
        ("J=4 S=4 E=0\n", "", "4 links, and its header says 5"),
        ("J=2 S=1 E=4", "J=2 S=1 E=1", "cycle"),
        ("t=0.00", "t=0.70", "back in time"),
        ("t=0.00", "t=1e300", "time is out of range"),
        ("NODES=5", "NODES=99999999999", "N="),
        ("lmscale=2", "lmscale=0", "lmscale"),
        ("VERSION=1.0", "VERSION 1.0", ":2: expected NAME=VALUE"),
        ("J=4 S=4 E=0\n", "J=4 S=4 E=0\nVERSION=1.0\n", ":15: .* one lattice"),
        (WORDS_ON_NODES, "", "no N="),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_in_slf_is_named(tmp_path, old, new, message):
    with pytest.raises(FileError, match=message):
        Lattice.read_slf(written(tmp_path / "a.slf", WORDS_ON_NODES.replace(old, new)))


def test_damaged_slf_is_either_refused_or_a_usable_lattice(tmp_path):
    rng = random.Random(0)
    pieces = re.split(r"([=\s])", WORDS_ON_NODES)
    junk = [
        "",
        "0",
        "1",
        "4",
        "-1",
        "1e-300",
        "1e300",
        "\\",
        '"',
        "\\377",
        "\n",
        "start",
        "end",
        "N",
    ]
    for _ in range(500):
        changed = pieces.copy()
        for _ in range(rng.randint(1, 2)):
            changed[2 * rng.randrange(len(pieces) // 2)] = rng.choice(junk)
        try:
            lattice = Lattice.read_slf(written(tmp_path / "a.slf", "".join(changed)))
        except FileError:
            continue
        assert lattice.oracle(lattice.best_path(confidences=True).text).errors == 0
        assert ElementTree.fromstring(lattice.draw()) is not None


def test_ctm_is_read_in_order_of_time(tmp_path):
    text = "\ufeff;; note\r\nu A 1.0 0.5 b\r\n\r\nv 1 0 1 c NA\r\nu\tA 0.25 0.5 a 0.9\r\n"
    found = read_ctm(written(tmp_path / "a.ctm", text))
    assert found["u"].words == (Span("a", 0.25, 0.75, 0.9), Span("b", 1, 1.5))
    assert found["v"].words == (Span("c", 0, 1),)


@pytest.mark.parametrize(
    "line", ["u 1 0 1", "u 1 0,5 1 a", "u 1 0 -1 a", "u 1 nan 1 a", "u 1 0 1 a 90", "u 2 0 1 a"]
)
def test_a_fault_in_ctm_names_its_line(tmp_path, line):
    with pytest.raises(FileError, match=r"a\.ctm:2: "):
        read_ctm(written(tmp_path / "a.ctm", f"u 1 0 1 a\n{line}\n"))


def test_words_stay_text_in_a_picture():
    rows = [(0, 1, word, word, 0, 0) for word in range(len(AWKWARD))]
    picture = ElementTree.fromstring(make_lattice(rows, [0, 50], AWKWARD)._repr_svg_())
    assert set(AWKWARD[1:]) <= {node.text for node in picture.findall("{*}text")}
    assert len(picture.findall("{*}path")) == len(AWKWARD)


def test_a_picture_keeps_the_likeliest_arcs():
    lattice = make_lattice([(0, 1, word, word, 0, 0) for word in range(1, 6)], [0, 50])
    texts = {node.text for node in ElementTree.fromstring(lattice.draw(max_arcs=2))}
    assert texts & set(lattice.symbols.words) == {"two", "too"} and "2 of 5 arcs" in texts
