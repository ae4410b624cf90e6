import math
from contextlib import closing
from itertools import groupby, product

import numpy as np
import pytest
from builders import written
from ctc_samples import ARPA, TOKENS, posteriors

from wfst_asr import (
    Aligner,
    Decoder,
    Graph,
    Lexicon,
    MismatchError,
    Model,
    OptionError,
    Recognizer,
    SearchOptions,
    build_graph,
    load_lattices,
    save_lattices,
)
from wfst_asr._kernels.blanks import merge_runs
from wfst_asr.acoustic.ctc import LETTER_COST
from wfst_asr.graph import ctc
from wfst_asr.lattice.joining import Joiner

LN10 = math.log(10)
COSTS = {"a": 1.0, "aa": 0.5, "ab": 2.0, "bab": 0.25, "b": 3.0}


@pytest.fixture(scope="module")
def model():
    return Model.from_tokens(TOKENS)


@pytest.fixture(scope="module")
def graph(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ctc")
    build_graph(written(folder / "lm.arpa", ARPA), model).save(folder / "graph")
    return Graph.load(folder / "graph")


@pytest.fixture(scope="module")
def decode(model, graph):
    return Recognizer(graph, model).decode_features


def brute_force(scores, symbols, unknown_cost):
    """For each sentence, (its cost, its acoustic cost, its words' frames) on its best path."""
    best = {}
    for path in product(range(len(symbols)), repeat=len(scores)):
        text = "".join(symbols[token] for token, _ in groupby(path)).replace("_", "")
        words = tuple(text.replace("|", " ").split())
        acoustic = -scores[range(len(scores)), path].sum()
        if acoustic < best.get(words, (math.inf,))[0]:
            best[words] = acoustic, "".join(symbols[token] for token in path)
    found = {}
    for words, (acoustic, frames) in best.items():
        costs = [min(COSTS.get(w, math.inf), unknown_cost + LETTER_COST * len(w)) for w in words]
        spans, start = [], 0
        for part in frames.split("|"):
            if letters := part.strip("_"):
                spans.append((start + part.index(letters), start + len(part.rstrip("_"))))
            start += len(part) + 1
        if (cost := acoustic + sum(costs) + math.log(2) * (len(words) + 1)) < math.inf:
            found[" ".join(words)] = cost, acoustic, spans
    return found


@pytest.mark.parametrize("unknown_cost", [math.inf, 0.75])
@pytest.mark.parametrize("symbols", ["_|ab", "ab|_", "b_a|"])
def test_the_lattice_is_what_collapsing_every_string_of_frames_gives(
    tmp_path, symbols, unknown_cost
):
    costs = {**COSTS, "<unk>": unknown_cost}
    loop = "".join(f"0 0 {word} {cost}\n" for word, cost in costs.items() if cost < math.inf)
    graph = build_graph(written(tmp_path / "G.txt", loop + "0\n"), Model.from_tokens(list(symbols)))
    decoder = Decoder(graph, SearchOptions(1000, 1000, 10**6, skip_margin=math.inf), 1)
    rng = np.random.default_rng(list(symbols.encode()))
    for length in (1, 2, 3, 6):
        scores = np.log(rng.dirichlet(np.ones(4), length))
        expected = brute_force(scores, symbols, unknown_cost)
        decoder.advance(scores)
        found = list(decoder.finish().nbest())
        assert len({each.text for each in found}) == len(found)
        assert found[0].text == min(expected, key=expected.get)
        if unknown_cost < math.inf:  # each stretch of frames keeps only its best spelling
            assert all(each.cost > expected[each.text][0] - 5e-3 for each in found)
            found = found[:1]
        else:
            assert {each.text for each in found} == set(expected)
        for each in found:
            cost, acoustic, spans = expected[each.text]
            assert (each.cost, each.acoustic_cost) == pytest.approx((cost, acoustic), abs=5e-3)
            assert [(word.start, word.end) for word in each.words] == spans


@pytest.mark.parametrize(
    "frames, text",
    [("ad_d", "add"), ("addd", "ad"), ("_|_ad||_|ad_", "ad ad"), ("____", ""), ("", "")],
)
def test_only_a_blank_parts_equal_letters(decode, frames, text):
    assert decode(posteriors(frames)).text == text


def test_sure_runs_are_summed_and_doubtful_frames_stay():
    scores = np.array([[0, -9], [-1, -9], [0, -2], [0, -2], [-9, 0], [-8, 0], [0, -9]], np.float32)
    merged, lengths = merge_runs(scores, 5)
    assert lengths.tolist() == [2, 1, 1, 2, 1]
    assert merged.tolist() == [[-1, -18], [0, -2], [0, -2], [-17, 0], [0, -9]]


@pytest.mark.parametrize("margin", [7, math.inf])
@pytest.mark.parametrize("block", [5, 100])
def test_times_and_costs_stay_true_when_frames_are_skipped(graph, margin, block):
    scores = posteriors("_" * 10 + "bb__a___d" + "_" * 20 + "|||" + "_" * 8 + "d_aab" + "_" * 15)
    decoder = Decoder(graph, SearchOptions(skip_margin=margin, acoustic_scale=2), 0.02)
    for _ in range(2):
        for start in range(0, len(scores), block):
            decoder.advance(scores[start : start + block])
        best = decoder.finish().best_path(phones=True)
        assert [word[:3] for word in best.words] == [("bad", 0.2, 0.38), ("dab", 1.0, 1.1)]
        starts = [0, 0.2, 0.28, 0.36, 0.38, 1.0, 1.04, 1.08, 1.1]
        names = ["SIL", "b", "a", "d", "SIL", "d", "a", "b", "SIL"]
        assert [phone[:2] for phone in best.phones] == list(zip(names, starts, strict=True))
        assert best.duration == best.phones[-1].end == 1.4
        assert best.acoustic_cost == pytest.approx(-scores.max(axis=1).sum(), abs=1e-3)
        assert best.lm_cost == pytest.approx(5 * LN10, abs=1e-2)
        assert best.lexical_cost == pytest.approx(3 * math.log(2) + 3 * LETTER_COST, abs=1e-2)


def test_the_language_model_settles_what_the_network_doubts(decode):
    scores = posteriors("b_a_d")
    scores[4, 3:6] = np.log([0.6, 0.1, 0.3])
    assert decode(scores).text == "bad"
    assert decode(posteriors("b_a_b")).text == "bab"


def test_logits_probabilities_and_impossible_tokens_give_the_same_words(graph, decode):
    scores = posteriors("_cab|d'ab_")
    for form in (scores + 30, np.exp(scores), np.exp(scores).round(), scores.astype("f2")):
        assert decode(form).text == "cab d'ab"
    assert decode(np.where(scores < -5, -np.inf, scores)).text == "cab d'ab"
    decoder = Decoder(graph)
    decoder.advance(np.where(scores < -5, -np.inf, scores))
    assert decoder.finish().best_path().text == "cab d'ab"


def test_spelled_words_are_stored_rescored_and_rated_like_others(decode, tmp_path):
    texts = {"x": "dab bad cad", "y": "cab", "z": "cad abc"}
    lattices = {k: decode(posteriors(text.replace(" ", "|"))).lattice for k, text in texts.items()}
    save_lattices(tmp_path / "lat", lattices)
    other = written(tmp_path / "other.arpa", ARPA.replace("-2 ad", "-0.5 CAD"))
    for name, exponent in (("x", 5.5), ("y", 2), ("z", 4.5)):
        lattice = load_lattices(tmp_path / "lat")[name].rescore(other)
        best = lattice.best_path(confidences=True)
        assert best.text == lattice.consensus().text == texts[name]
        assert best.lm_cost == pytest.approx(exponent * LN10, abs=1e-3)
        assert all(0.5 < word.confidence <= 1 for word in best.words)
        assert lattice.oracle(texts[name]).errors == 0


def test_spelled_words_take_the_case_of_the_vocabulary(model, tmp_path):
    capitals = ARPA.replace("bad", "BAD").replace("cab", "CAB").replace("add", "ADD")
    graph = build_graph(written(tmp_path / "lm.arpa", capitals), model)
    assert Recognizer(graph, model).decode_features(posteriors("dab|bad")).text == "DAB BAD"


@pytest.mark.parametrize(
    "word, letters",
    [
        ("Bàd", "bad"),
        ("d’Ab.", "d'ab"),
        ("-a--b_c-", "a|b|c"),
        *((word, "") for word in ("bed", "a1", "a&b", "<ab>", "--")),
    ],
)
def test_words_are_spelled_in_the_tokens_that_there_are(model, word, letters):
    assert ["".join(entry.phones) for entry in model.lexicon.find(word)] == letters.split()


def test_a_lexicon_may_give_other_spellings(model, tmp_path):
    loop = written(tmp_path / "G.txt", "0 0 42\n0 0 ad\n0 0 cab\n0\n")
    lexicon = Lexicon.read(written(tmp_path / "l.txt", "42 1.0 a d d |\n42 0.5 b | b |\n"))
    decode = Recognizer(build_graph(loop, model, lexicon), model).decode_features
    assert decode(posteriors("_ad_d|add|b_|b|cab_")).text == "42 ad 42 cab"
    with pytest.raises(MismatchError, match="without SIL"):
        build_graph(loop, model, Lexicon.from_dict({"42": "a SIL"}))


def test_the_unknown_word_backs_off_where_its_copies_would_be_too_many(
    model, tmp_path, monkeypatch
):
    lines = ARPA.replace("1=7", "1=7\nngram 2=1").replace(
        "\\end", "\\2-grams:\n-1 bad <unk>\n\\end"
    )
    lm, costs = written(tmp_path / "lm.arpa", lines), []
    for limit in (10**6, 0):
        monkeypatch.setattr(ctc, "_MAX_SPELLING_ARCS", limit)
        result = Recognizer(build_graph(lm, model), model).decode_features(posteriors("bad|dab"))
        assert result.text == "bad dab"
        costs.append(result.best.lm_cost / LN10)
    assert costs == pytest.approx([3, 5], abs=1e-2)


def test_alignment_covers_misheard_and_unspellable_words(model, tmp_path):
    np.save(tmp_path / "u.npy", posteriors("__c_b_b__|_a_b_c_d|___bad_"))
    written(tmp_path / "text", "u Cab, 42 bad.\n")
    (result,) = Aligner(model).align_all(tmp_path / "u.npy")
    spans = [("Cab", 0.04, 0.14), ("42", 0.22, 0.36), ("bad", 0.44, 0.5)]
    assert [word[:3] for word in result.words] == spans


def test_joined_lattices_keep_their_spelled_words(model, decode):
    pieces = [decode(posteriors(frames)).lattice for frames in ("dab|cad_", "_bad|cad|abc")]
    with closing(Joiner(pieces[0], model.phones.optional_silence)) as joiner:
        joiner.add(pieces[0], 0)
        joiner.add(pieces[1], 50)
        best = joiner.finish(100).best_path(phones=True)
    assert best.text == "dab cad bad cad abc"
    assert [word.start for word in best.words] == [0, 0.08, 1.02, 1.1, 1.18]


@pytest.mark.parametrize("frames", ["dc_c", "_dc_c_", "bad|dc_c|dc_c_|", "|dc_c|bad", "baddc_c"])
def test_added_words_need_a_delimiter_like_any_other(model, tmp_path, frames):
    closed = ARPA.replace("-3 <unk>\n", "").replace("1=7", "1=6")
    graph = build_graph(written(tmp_path / "lm.arpa", closed), model)
    scores = posteriors(frames)
    best = Recognizer(graph, model, words=["dcc"], beam=200).decode_features(scores).best
    is_exact = best.acoustic_cost == pytest.approx(-scores.max(axis=1).sum(), abs=1e-3)
    assert is_exact == (frames != "baddc_c")
    assert not is_exact or best.text.split() == frames.replace("_", "").replace("|", " ").split()


def test_a_grammar_gives_its_rule_and_tags_or_rejects(model):
    grammar = "#JSGF V1.0; grammar g; public <go> = (Bad {no} | add {yes}) cab+;"
    decode = Recognizer(model=model, grammar=grammar).decode_features
    result = decode(posteriors("_ad_d|_cab|cab_"))
    assert (result.text, result.rule, result.tags) == ("add cab cab", "go", ("yes",))
    assert decode(posteriors("_ddccdd|_ccdd|ddcc_")).rejected


def test_live_audio_is_refused(model, graph):
    with pytest.raises(OptionError, match="cannot decode live audio"):
        Recognizer(graph, model).stream(16000)
