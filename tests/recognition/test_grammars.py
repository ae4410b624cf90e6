import json

import numpy as np
import pytest
import soundfile
from builders import TONE_RATE, tone_speech, written

from wfst_asr import MismatchError, OptionError, Recognizer, build_graph
from wfst_asr.cli import main
from wfst_asr.search.verification import worst_misfit

RULES = "#JSGF V1.0; grammar g; public <go> = cab {taxi} [ad {now}]; public <stop> = bad+;"


def speech(text):
    return tone_speech(np.random.default_rng(4), text.split())[0]


@pytest.mark.parametrize(
    ("said", "rule", "tags"),
    [("cab ad", "go", ("taxi", "now")), ("cab", "go", ("taxi",)), ("bad bad bad", "stop", ())],
)
def test_a_stored_graph_gives_the_rule_and_tags(tones, tmp_path, said, rule, tags):
    build_graph(grammar=written(tmp_path / "g.gram", RULES), model=tones / "model").save(
        tmp_path / "g"
    )
    result = Recognizer(tmp_path / "g", tones / "model").decode(speech(said), TONE_RATE)
    assert (result.text, result.rule, result.tags, result.rejected) == (said, rule, tags, False)


@pytest.mark.parametrize("said", ["dab", "ad cad dab", "cab ad dab cad"])
def test_other_speech_is_rejected_unless_that_is_turned_off(tones, said):
    careful = Recognizer(model=tones / "model", grammar=RULES).decode(speech(said), TONE_RATE)
    assert (careful.rejected, careful.text, careful.rule, careful.tags) == (True, "", None, ())
    assert careful.lattice.best_path().text == ""
    forced = Recognizer(model=tones / "model", grammar=RULES, rejection=np.inf)
    assert forced.decode(speech(said), TONE_RATE).text


def test_the_misfit_is_that_of_the_worst_stretch():
    rng = np.random.default_rng(0)
    for costs in rng.exponential(0.5, (20, 30)):
        sums = {(a, b): (costs[a:b] - 0.6).sum() for b in range(31) for a in range(b + 1)}
        start, end = max(sums, key=sums.get)
        expected = sums[start, end], start / 10, end / 10
        assert worst_misfit(costs, 0.1, allowance=6) == pytest.approx(expected)


def test_a_word_that_the_lexicon_lacks_is_guessed_or_named(tones):
    lexicon = written(tones / "few.txt", "bad b a d\ncab c a b\nad a d\n")
    graph = build_graph(None, tones / "model", lexicon, grammar=["Dab!", "cab"])
    assert Recognizer(graph, tones / "model").decode(speech("dab"), TONE_RATE).rule == "Dab!"
    with pytest.raises(MismatchError, match="cannot be guessed: 42"):
        build_graph(model=tones / "model", grammar=["cab 42"])


def test_the_bundled_language_model_is_refused_to_another_language(tones):
    with pytest.raises(OptionError, match="commonest English words"):
        Recognizer(model=tones / "model")


def test_the_commands_take_grammars_and_new_words(tones, tmp_path):
    for said in ("cab", "dab"):
        soundfile.write(tmp_path / f"{said}.wav", speech(said), TONE_RATE)

    def decode(*flags):
        command = ["decode", tmp_path, "--model", tones / "model", "--out", tmp_path / "o.json"]
        assert main(list(map(str, [*command, *flags]))) == 0
        return json.loads((tmp_path / "o.json").read_text())

    cab, dab = decode("--grammar", written(tmp_path / "g.gram", RULES))
    assert (cab["rule"], cab["tags"], dab["rejected"], dab["text"]) == ("go", ["taxi"], True, "")
    loop = written(tmp_path / "G.fst.txt", "0 0 cab 1\n0 0 ad 1\n0 0 bad 1\n0\n")
    build_graph(loop, tones / "model").save(tmp_path / "graph")
    for flag in ("--add-words", "--boost"):
        entries = decode("--graph", tmp_path / "graph", flag, written(tmp_path / "new.list", "dab"))
        assert [entry["text"] for entry in entries] == ["cab", "dab"]
