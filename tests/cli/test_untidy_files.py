"""Files as other toolkits leave them, through the commands."""

import os
from pathlib import Path

import pytest
from builders import TONE_WORDS, word_loop, written

LEXICON = "".join(f"{word} {phones}\n" for word, phones in TONE_WORDS.items())


def arpa(*orders):
    counts = [f"ngram {n}={len(lines)}" for n, lines in enumerate(orders, 1)]
    sections = ["\n".join([f"\\{n}-grams:", *lines]) for n, lines in enumerate(orders, 1)]
    return "\n".join(["\\data\\", *counts, *sections, "\\end\\\n"])


MARKERS, WORDS = ["-99 <s>", "-1 </s>"], [f"-1 {word}" for word in TONE_WORDS]
PAIRS = [f"-1 {a} {b}" for a in ("<s>", *TONE_WORDS) for b in ("</s>", *TONE_WORDS)]
MODELS = {
    "no markers": arpa(WORDS),
    "1-grams of probability 0": arpa(MARKERS + [f"-inf {word}" for word in TONE_WORDS], PAIRS),
    "a silence word": arpa([*MARKERS, *WORDS, "-1 <sil>"]),
    "prose that starts like an FST": "2 models\n" + "were mixed\n" * 500 + arpa(MARKERS + WORDS),
    "an FST that starts with a silence": "1 0 <sil>\n" + word_loop(TONE_WORDS),
}


def decoded(run, lexicon, source):
    written(Path("words.dict"), lexicon)
    assert run(f"graph --model model --lexicon words.dict {source} --out new -q") == (0, "", "")
    status, output, _ = run("decode speech --model model --graph new --jobs 1 --lattices lat")
    assert status == 0
    return dict(line.split(" ", 1) for line in output.splitlines())


@pytest.mark.parametrize("form", MODELS)
def test_an_odd_language_model_recognises_what_was_said(run, texts, form):
    written(Path("lm"), MODELS[form])
    assert decoded(run, LEXICON + "<sil> SIL\n", "--lm lm") == texts


@pytest.mark.parametrize(
    "text", [arpa(MARKERS + WORDS), word_loop(TONE_WORDS)], ids=["ARPA", "FST"]
)
def test_a_language_model_may_come_through_a_pipe(run, texts, text):
    source, sink = os.pipe()
    os.write(sink, text.encode())
    os.close(sink)
    assert decoded(run, LEXICON, f"--lm /dev/fd/{source}") == texts
    os.close(source)


@pytest.mark.parametrize("word", ["#0", "#1", "<eps>", "a\u00a0b", "да"])
def test_a_word_may_be_spelled_like_a_reserved_symbol(run, texts, word):
    expected = {key: text.replace("cad", word) for key, text in texts.items()}
    assert expected != texts
    written(Path("lm"), arpa(MARKERS + WORDS).replace("cad", word))
    written(Path("phrases"), "".join(f"{text}\n" for text in expected.values()))
    for source in ("--grammar phrases", "--lm lm"):
        assert decoded(run, LEXICON.replace("cad", word), source) == expected
    assert run("rescore lat --lm lm --jobs 1 --out new.txt")[0] == 0
    assert Path("new.txt").read_text() == "".join(f"{k} {v}\n" for k, v in expected.items())


def test_markers_in_a_transcript_are_not_spoken(run, texts):
    for path in Path("speech").rglob("*.txt"):
        written(path, f"<S> <sil> {texts[path.stem]} <SIL> </S>")
    assert run("align speech --model model --jobs 1 --out said.txt -q") == (0, "", "")
    assert Path("said.txt").read_text() == "".join(f"{k} {v}\n" for k, v in texts.items())
    assert run("score speech said.txt")[1].startswith("WER 0.00% (0 errors in 12 words")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not an ARPA file, a compiled model or an FST: it is empty"),
        ("mmap lm format version 5\n\0", "KenLM's and Sphinx's binary"),
        (arpa(MARKERS), "has no words to recognise"),
        (arpa(["-inf </s>", *WORDS]), "no sentence can end"),
    ],
)
def test_a_useless_language_model_is_refused_with_the_cause(run, text, message):
    written(Path("lm"), text)
    status, _, errors = run("graph --model model --lm lm --out new")
    assert (status, errors[:11]) == (1, "error: lm: ")
    assert message in errors
