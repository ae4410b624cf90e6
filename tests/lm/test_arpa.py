import gzip
import lzma
import math

import kenlm
import numpy as np
import pytest
from builders import random_arpa, written

from wfst_asr import FileError, NgramModel

LN10 = math.log(10)
ARPA = """\\data\\
ngram 1=4
ngram 2=3

\\1-grams:
-99\t<s>\t-0.5
-0.7\t</s>
-0.4\tyes\t-0.25
-0.6\tnö\t-0.125

\\2-grams:
-0.1\t<s> yes
-0.2\tyes nö
-0.3\tnö </s>

\\end\\
"""
# In log10, by hand.
SCORES = {"yes nö": -0.6, "nö yes": -(0.5 + 0.6) - (0.125 + 0.4) - (0.25 + 0.7), "": -1.2}


def assert_reads_as_the_sample(path):
    lm = NgramModel.load(path)
    assert {text: -lm.cost(text) / LN10 for text in SCORES} == pytest.approx(SCORES, abs=1e-5)


@pytest.mark.parametrize("unknown", [True, False])
@pytest.mark.parametrize("order", [2, 3, 4, 5, 6])
def test_sentences_cost_what_kenlm_says(tmp_path, order, unknown):
    rng, words = np.random.default_rng(order), ["a", "b", "c", "d"]
    path = written(tmp_path / "lm.arpa", random_arpa(rng, words, order, unknown, density=0.8))
    lm, oracle = NgramModel.load(path), kenlm.Model(str(path))
    assert lm.order == order
    for _ in range(200):
        text = " ".join(rng.choice([*words * 3, "other"], rng.integers(10)))
        assert lm.cost(text) == pytest.approx(-LN10 * oracle.score(text), rel=1e-5)


def test_a_unigram_model_ignores_history(tmp_path):
    text = "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-1 </s>\n-0.5 a\n\\end\\"
    assert NgramModel.load(written(tmp_path / "lm", text)).cost("a a") == pytest.approx(2 * LN10)


def test_an_ngram_whose_prefix_was_pruned_away_is_still_used(tmp_path):
    text = ARPA.replace("2=3", "2=3\nngram 3=1").replace(
        "\\end", "\\3-grams:\n-0.05 nö yes nö\n\\end"
    )
    lm = NgramModel.load(written(tmp_path / "lm.arpa", text))
    assert lm.cost("nö yes nö") == pytest.approx(LN10 * (1.1 + 0.525 + 0.05 + 0.3))
    assert lm.cost("nö yes") == pytest.approx(-LN10 * SCORES["nö yes"])


MESSY = {
    "Windows line ends": ARPA.replace("\n", "\r\n"),
    "old Mac line ends": ARPA.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + ARPA,
    "spaces for tabs": ARPA.replace("\t", "  ").replace("\n", " \n "),
    "preamble": "Made by some tool\n\n" + ARPA,
    "no last line end": ARPA.rstrip(),
    "no blank lines": ARPA.replace("\n\n", "\n"),
    "blank lines": ARPA.replace("\n", "\n\n"),
    "padded counts": ARPA.replace("=", " =   "),
    "exponents": ARPA.replace("-0.125", "-1.25E-01").replace("-0.4", "-4e-1"),
    "minus infinity": ARPA.replace("-99", "-inf"),
    "decomposed accents": ARPA.replace("ö", "o\u0308"),
    "back-off on the last order": ARPA.replace("yes nö\n", "yes nö\t-0.5\n"),
    "upper case": ARPA.upper(),
    "empty last order": ARPA.replace("2=3", "2=3\nngram 3=0").replace("\\end", "\\3-grams:\n\\end"),
}


@pytest.mark.parametrize("form", MESSY)
def test_an_untidy_file_means_the_same(tmp_path, form):
    assert_reads_as_the_sample(written(tmp_path / "lm.arpa", MESSY[form]))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma)])
def test_a_compressed_file_is_read_unless_it_is_cut_short(tmp_path, suffix, module):
    path, data = tmp_path / f"lm.arpa.{suffix}", module.compress(ARPA.encode())
    path.write_bytes(data)
    assert_reads_as_the_sample(path)
    path.write_bytes(data[: len(data) // 2])
    with pytest.raises(FileError, match="truncated"):
        NgramModel.load(path)


def test_a_file_cut_at_any_byte_is_called_truncated(tmp_path):
    path, data = tmp_path / "lm.arpa", ARPA.encode()
    for size in range(len("\\data\\"), len(data) - 1):
        path.write_bytes(data[:size])
        with pytest.raises(FileError, match=r"lm\.arpa:\d+: the file is truncated"):
            NgramModel.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.4\tyes", "high\tyes", ':8: .*"high yes -0.25" does not start with a log-prob'),
        ("-0.4\tyes", "0.4\tyes", ":8: .*positive"),
        ("-0.4\tyes", "-0,4\tyes", ":8: "),
        ("-0.25", "99.999", ":8: .*back-off weight of more than 20"),
        ("\\data", "iARPA\n\\data", ":1: is IRSTLM's"),
        ("-0.25", "nan", ":8: .*not a number"),
        ("-0.6\tnö", "-0.6\tyes", ":9: .*second time"),
        ("yes nö", "yes maybe", ':13: .*has the word "maybe", which the 1-grams lack'),
        ("yes nö", "yes", ":13: .*too few words"),
        ("yes nö", "yes nö yes", ":13: .*too many words"),
        ("yes nö", "<s> yes", '"<s> yes" twice'),
        ("2=3", "2=4", ':16: .*promises 4 2-grams and 3.*"ngram 2=3"'),
        ("2=3", "2=3\nngram 3=1", "promises 1 3-grams"),
        ("\\2-grams", "\\3-grams", ":11: .*out of order"),
        ("\\data\\", "data", "not an ARPA file"),
    ],
)
def test_a_broken_file_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(FileError, match=message):
        NgramModel.load(written(tmp_path / "lm.arpa", ARPA.replace(old, new)))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "lm.arpa").write_text(ARPA, encoding)
    with pytest.raises(FileError, match="UTF-8"):
        NgramModel.load(tmp_path / "lm.arpa")


def test_back_off_weights_under_an_empty_order_count_as_in_kenlm(tmp_path):
    path = written(tmp_path / "lm", MESSY["empty last order"].replace("yes nö\n", "yes nö\t-0.5\n"))
    NgramModel.load(path).write_arpa(tmp_path / "copy")
    assert kenlm.Model(str(path)).score("yes nö") == pytest.approx(-1.1)
    for each in (path, tmp_path / "copy"):
        assert NgramModel.load(each).cost("yes nö") == pytest.approx(1.1 * LN10)


def test_a_word_in_both_accent_codings_can_be_written_and_read_again(tmp_path):
    text = ARPA.replace("1=4", "1=5").replace("-0.7", "-3\tno\u0308\n-0.7")
    NgramModel.load(written(tmp_path / "lm", text)).write_arpa(tmp_path / "copy")
    assert_reads_as_the_sample(tmp_path / "copy")


def test_a_line_past_the_limit_is_refused_at_its_number(tmp_path):
    with pytest.raises(FileError, match=r"lm:8: the line is longer than the limit"):
        NgramModel.load(written(tmp_path / "lm", ARPA.replace("-0.4", "1" * 15_000_000)))
