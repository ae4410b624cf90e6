import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from builders import written

from wfst_asr import FileError, G2p, Lexicon, OptionError, storage
from wfst_asr.cli import main
from wfst_asr.data.stored_lexicon import StoredLexicon
from wfst_asr.g2p import bundled
from wfst_asr.g2p import model as g2p_model
from wfst_asr.g2p.evaluation import count_errors

FIVE = {"cat": "K AE T", "bat": "B AE T", "tab": "T AE B", "the": "DH AH", "w": "D AH B AH L Y UW"}


def say(word):
    """A toy language with a digraph, a letter of two phones, context and a silent ending."""
    for pattern, sound in ("sh", "Z"), ("x", "ks"), ("c(?=[ei])", "s"), ("c", "k"), ("e$", ""):
        word = re.sub(pattern, sound, word)
    return " ".join(word.upper())


def toy_words(seed, count):
    rng = random.Random(seed)
    syllables = [c + v for c in ("t", "m", "s", "c", "x", "sh") for v in "aeio"]
    return ["".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(count)]


TOY = Lexicon.from_dict({word: say(word) for word in toy_words(0, 600)})


@pytest.fixture(scope="module")
def g2p():
    return G2p.train(TOY)


def best(g2p, word):
    return " ".join(g2p.guess(word)[0].phones)


def test_the_rules_of_a_language_are_learned(g2p):
    words = [*toy_words(1, 200), "shaxo" * 20]
    assert [best(g2p, word) for word in words] == [say(word) for word in words]


@pytest.mark.parametrize(
    "word",
    ["TAMOSA", "támösa", "ta\u0301mosa", "tamøsa", "ta-mosa", "ta_mo sa", "tamo’sa", "“Tamosa!”",
     "ｔａｍｏｓａ", "ta\xadmosa", "'tamosa'-"],
)  # fmt: skip
def test_case_accents_and_punctuation_change_nothing(g2p, word):
    assert g2p.guess(word)[0][:3] == (word, tuple("TAMOSA"), 0)


@pytest.mark.parametrize(
    "word",
    ["", "-", "'", "42", "ta4", "ta-4", "taб", "日本", "taq", "ta&ma", "c#", "<tama>", "[tama]",
     "ta™", "ta\ud800", "ta\0", "ta" * 51],
)  # fmt: skip
def test_what_cannot_be_spelled_in_full_has_no_guess(g2p, word):
    assert g2p.guess(word, 3) == []


def test_guesses_are_distinct_and_ranked_and_parts_add_their_costs(g2p):
    guesses = g2p.guess("ce-ca", 5)
    assert len({guess.phones for guess in guesses}) == 5 and guesses[:2] == g2p.guess("ce-ca", 2)
    sums = sorted(a.cost + b.cost for a in g2p.guess("ce", 5) for b in g2p.guess("ca", 5))
    assert [guess.cost for guess in guesses] == pytest.approx(sums[:5])
    with pytest.raises(OptionError, match="from 1 to 100"):
        g2p.guess("ca", 0)


def test_five_words_are_enough_to_guess_any_word_of_their_letters():
    g2p = G2p.train(Lexicon.from_dict(FIVE))
    assert {word: best(g2p, word) for word in FIVE} == FIVE
    assert all(g2p.guess(a + b) for a in "catbhew" for b in ["", *"catbhew"])


def test_characters_that_are_whole_syllables_are_learned():
    rng = random.Random(0)
    sounds = {chr(0x4E00 + i): rng.choices("ptkaiun", k=rng.randint(1, 4)) for i in range(60)}
    words = ["".join(rng.choices(list(sounds), k=rng.randint(1, 4))) for _ in range(900)]
    entries = [(word, " ".join(p for letter in word for p in sounds[letter])) for word in words]
    g2p = G2p.train(Lexicon.from_dict(dict(entries[:800])))
    assert [(word, best(g2p, word)) for word in words[800:]] == entries[800:]


def test_an_unseen_hangul_syllable_is_read_by_its_letters():
    g2p = G2p.train(Lexicon.from_dict({"가": "k a", "나": "n a", "고": "k o", "모": "m o"}))
    assert best(g2p, "노마") == "n o m a"


def test_digits_are_letters_only_where_many_words_have_them():
    toned = {f"{c}{v}{tone}": f"{c} {v} T{tone}" for c in "bmt" for v in "aiou" for tone in "12"}
    g2p = G2p.train(Lexicon.from_dict(toned | {"m3": "m T3", "<noise>": "N", "!sil": "S"}))
    assert best(g2p, "ma1bu2") == "m a T1 b u T2"
    assert not any(map(g2p.guess, ["m3", "12", "noise"]))


def test_a_lexicon_with_no_letters_is_refused_or_guesses_nothing():
    lexicon = Lexicon.from_dict({"1": "W AH N", "<unk>": "SPN"})
    assert G2p.for_lexicon(lexicon).guess("one") == []
    with pytest.raises(FileError, match="no words made of letters"):
        G2p.train(lexicon)


def test_a_stored_model_guesses_alike_from_many_threads(g2p, tmp_path):
    g2p.save(tmp_path / "g2p")
    loaded, words = G2p.load(tmp_path / "g2p"), toy_words(2, 100)
    assert np.array_equal(loaded.nodes, g2p.nodes)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(loaded.guess, words, [4] * 100)) == [g2p.guess(w, 4) for w in words]


def test_a_changed_field_is_refused_or_harmless(tmp_path):
    rng, g2p, refused = random.Random(0), G2p.train(Lexicon.from_dict(FIVE)), 0
    nodes, graphones = g2p.nodes, g2p.graphones
    for _ in range(150):
        g2p.nodes = nodes.copy()
        g2p.nodes[rng.choice(["word", "first_child"])][rng.randrange(len(nodes))] = rng.randrange(
            60
        )
        g2p.graphones = rng.choice(
            [graphones] * 8 + [graphones[1:], [("a", [99])] * len(graphones)]
        )
        g2p.save(tmp_path / "g2p")
        refused += 1
        with suppress(FileError):
            assert G2p.load(tmp_path / "g2p").guess("cabthew")
            refused -= 1
    assert 100 < refused < 150


def test_a_lexicon_is_trained_on_once_and_found_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("WFST_ASR_CACHE", str(tmp_path))
    G2p.for_lexicon(TOY)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(g2p_model, "MIN_CACHED_ENTRIES", 0)
    G2p.for_lexicon(TOY), G2p.for_lexicon(Lexicon(TOY.entries[1:]))
    assert len(list(tmp_path.glob("g2p/*"))) == 2
    monkeypatch.delattr(g2p_model, "align")
    assert best(G2p.for_lexicon(Lexicon(TOY.entries, "elsewhere")), "cixe") == "S I K S"


def test_the_bundled_model_serves_only_its_own_lexicon(g2p, tmp_path, monkeypatch):
    def stored(lexicon):
        with storage.writing(tmp_path / "model", "model") as writer:
            writer.add_strings("lexicon", lexicon.lines)
        return StoredLexicon(storage.Reader(tmp_path / "model", "model"), lexicon.phones, "stored")

    monkeypatch.setattr(bundled, "BUNDLED_G2P", tmp_path / "english.g2p")
    assert best(bundled.g2p_for(stored(TOY)), "cixe") == "S I K S"
    g2p.save(tmp_path / "english.g2p")
    assert best(bundled.g2p_for(stored(Lexicon.from_dict(FIVE))), "cat") == "K AE T"
    monkeypatch.delattr(g2p_model, "align")
    assert best(bundled.g2p_for(stored(TOY)), "cixe") == "S I K S"


def test_errors_are_counted_against_the_nearest_pronunciation(g2p):
    lexicon = Lexicon.from_dict({"tama": ["T O", "T A M A"], "mito": ["M I T", "S"], "q": "K U"})
    assert count_errors(g2p, lexicon) == (3, 2, 1, 4 + 3 + 2, 0 + 1 + 2)


@pytest.mark.parametrize("nbest", [1, 3])
@pytest.mark.parametrize("numbered", [False, True])
def test_the_commands_write_a_lexicon_that_reads_back(tmp_path, capsys, nbest, numbered):
    def phones(word):
        return tuple(str(ord(p) - 64) if numbered else p for p in say(word).split())

    lines = "".join(f"{word} 1.0 {' '.join(phones(word))}\n" for word in TOY.words)
    lexicon, model = str(written(tmp_path / "lexicon", lines)), ["--g2p", str(tmp_path / "g2p")]
    words, out = written(tmp_path / "words", "# new\nAta, cixe\n\nr2d2\ncixe\n"), tmp_path / "out"
    assert main(["g2p", "train", lexicon, "--out", model[1]]) == 0
    assert main(["g2p", "guess", str(words), *model, f"--nbest={nbest}", f"--out={out}"]) == 1
    assert 'words:4: "r2d2" cannot be sounded out' in capsys.readouterr().err
    entries, g2p = Lexicon.read(out).entries, G2p.load(model[1])
    guesses = g2p.guess("Ata", nbest) + g2p.guess("cixe", nbest)
    assert [e[:2] for e in entries] == [guess[:2] for guess in guesses]
    assert [e.cost for e in entries] == pytest.approx([guess.cost for guess in guesses], abs=0.01)
    assert entries[0].phones == phones("ata")
    assert main(["g2p", "test", lexicon, *model]) == 0
    assert "Word error rate 0.00%" in capsys.readouterr().out
    assert main(["g2p", "guess", str(written(words, "42\n")), *model, f"--out={out}"]) == 1
    assert Lexicon.read(out).entries == entries


def test_most_unseen_english_words_are_right(shared_data):
    lexicon = Lexicon.read(shared_data / "lm" / "lexicon.txt")
    held_out = set(random.Random(1).sample(lexicon.words, 1000))
    g2p = G2p.train(Lexicon(entry for entry in lexicon.entries if entry.word not in held_out))
    errors = count_errors(g2p, Lexicon(e for e in lexicon.entries if e.word in held_out))
    assert errors.wrong_words <= 300 and not errors.unspelled_words
