import math
from pathlib import Path

import pytest
from lm_samples import assert_sums_to_one, random_text

from wfst_asr import load_lm
from wfst_asr.cli import main


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["a.txt", "b.txt", "dev.txt"]):
        Path(name).write_text("\n".join(random_text(seed, first=seed)))


def lm(arguments):
    return main(["lm", *arguments.split()])


def test_the_commands_take_what_each_other_write(capsys):
    assert lm("train a.txt --order 4 --out a.arpa.gz") == 0
    assert lm("train b.txt --vocabulary-size 5 --out b.arpa -q") == 0
    assert lm("train b.txt --classes 3 --out classes.lm") == 0
    assert lm("compile a.arpa.gz --out a.lm") == 0
    assert lm("mix a.lm b.arpa --fit dev.txt --out mixed.arpa") == 0
    assert lm("prune mixed.arpa --size 60 --out pruned.arpa") == 0
    assert sum(load_lm("pruned.arpa").counts) == 60
    assert_sums_to_one(load_lm("pruned.arpa"))
    assert lm("perplexity pruned.arpa classes.lm dev.txt --weights 3 1") == 0
    names = [line.split(":")[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["pruned.arpa", "classes.lm", "0.75 pruned.arpa + 0.25 classes.lm"]


def test_today_is_sunny_has_the_probability_worked_by_hand(capsys):
    words = ["today", "is", "sunny", "</s>"]
    rows = {"<s>": (6, 1, 2, 1), "today": (1, 5, 3, 1), "is": (1, 1, 7, 1), "sunny": (1, 1, 2, 6)}
    lines = ["\\data\\", "ngram 1=5", "ngram 2=16", "\\1-grams:", "-99 <s>"]
    lines += [*(f"{math.log10(0.25)} {word}" for word in words), "\\2-grams:"]
    for history, row in rows.items():
        lines += [f"{math.log10(n / 10)} {history} {w}" for w, n in zip(words, row, strict=True)]
    Path("weather.arpa").write_text("\n".join([*lines, "\\end\\"]))
    Path("dev.txt").write_text("Today is sunny.")
    assert lm("compile weather.arpa --out weather.lm") == 0
    assert math.exp(-load_lm("weather.lm").cost("today is sunny")) == pytest.approx(0.126)
    assert lm("perplexity weather.lm dev.txt") == 0
    assert f"perplexity {0.126**-0.25:.6g} without" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train a.txt --out a.txt", 2, "named twice"),
        ("train absent.txt --out x", 1, "absent.txt: cannot be read"),
        ("train a.txt --classes 0 --out x", 2, "number of classes"),
        ("train a.txt --classes 2 --out x.arpa", 2, "neither ARPA"),
        ("train a.txt --vocabulary-size 0 --out x", 2, "at least one word"),
        ("prune a.txt --size 9 --out x", 1, "a.txt: is not an ARPA file"),
        ("mix a.txt b.txt --weights 1 --out x", 2, "2 models need 2 weights"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(arguments, status, message, capsys):
    assert lm(arguments) == status
    assert message in capsys.readouterr().err
    assert not list(Path().glob("x*"))
