import math
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from lm_samples import assert_sums_to_one, listed, random_text

from wfst_asr import (
    FileError,
    Mixture,
    NgramModel,
    OptionError,
    load_lm,
    merge_lm,
    prune_lm,
    train_class_lm,
    train_lm,
)
from wfst_asr._kernels.exchange import exchange


def plain_kneser_ney(lines, order):
    """The textbook recursion: (the n-grams that occur, a function for an n-gram's probability)."""
    padded = [("<s>", *line.split(), "</s>") for line in lines]
    raw = Counter(
        s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )
    del raw["<s>",]
    contexts = Counter(ngram[1:] for ngram in raw)
    counts = {g: raw[g] if len(g) == order or g[0] == "<s>" else contexts[g] for g in raw}
    size = len({ngram[-1] for ngram in raw}) + 1

    @cache
    def discounts(length):
        have = Counter(count for ngram, count in counts.items() if len(ngram) == length)
        if all(have[k] for k in (1, 2, 3, 4)):
            y = have[1] / (have[1] + 2 * have[2])
            fitted = [k - (k + 1) * y * have[k + 1] / have[k] for k in (1, 2, 3)]
            if min(fitted) > 0:
                return [0, *fitted]
        return [0, 0.5, 1, 1.5]

    @cache
    def chance(ngram):
        if not ngram:
            return 1 / size
        taken, own = discounts(len(ngram)), counts.get(ngram, 0)
        siblings = [count for other, count in counts.items() if other[:-1] == ngram[:-1]]
        freed = sum(taken[min(count, 3)] for count in siblings)
        return (own - taken[min(own, 3)] + freed * chance(ngram[1:])) / sum(siblings)

    return set(raw), chance


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("sentences", [3, 150])
def test_probabilities_are_those_of_the_textbook_recursion(order, sentences):
    lines = random_text(order, sentences, words=60)
    ngrams, chance = plain_kneser_ney(lines, order)
    table = listed(train_lm(lines, order))
    del table["<s>",]
    assert set(table) == ngrams | {("<unk>",)}
    for ngram, (found, _) in table.items():
        assert found == pytest.approx(chance(ngram), rel=1e-5)


def test_one_sentence_gets_the_fallback_discounts():
    # a, b and </s> each keep half of their count of 1, and four words share the other 1.5.
    unigram = (0.5 + 1.5 / 4) / 3
    assert train_lm(["a b"], 2).cost("a b") == pytest.approx(-3 * math.log(0.5 + 0.5 * unigram))


@pytest.mark.parametrize("order", [1, 2, 4, 32])
@pytest.mark.parametrize("vocabulary", [None, 4, ["w0", "w1", "w2", "unseen"]])
def test_trained_models_sum_to_one(order, vocabulary):
    assert_sums_to_one(train_lm(random_text(0, 20), order, vocabulary=vocabulary))
    assert_sums_to_one(train_class_lm(random_text(0, 20), 3, order, vocabulary=vocabulary))


def test_a_vocabulary_size_keeps_the_most_frequent_words():
    model = train_lm(["c b a b", "a a d"], 2, vocabulary=2)
    assert model.words == ["<unk>", "<s>", "</s>", "a", "b"]
    assert listed(model) == listed(train_lm(["<unk> b a b", "a a <UNK>"], 2))


def test_a_lexicon_gives_the_words_their_spelling(tmp_path):
    (tmp_path / "lexicon").write_text(";;; notes\nMR. M\nREAD R IY D\nREAD(2) R EH D\nX-RAY K\n")
    model = train_lm(["Mr. Poe, read x-ray!"], 6, vocabulary=tmp_path / "lexicon")
    assert model.words[3:] == ["MR.", "READ", "X-RAY"]
    assert ("<s>", "MR.", "<unk>", "READ", "X-RAY", "</s>") in listed(model)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": 0}, "order"),
        ({"order": 33}, "order"),
        ({"vocabulary": 0}, "at least one word"),
        ({"vocabulary": ["zebra"]}, "no word of the text"),
        ({"vocabulary": ["new york"]}, "not one word"),
        ({"vocabulary": ["a", "b" * 2000]}, "longer than"),
    ],
)
def test_senseless_settings_are_refused(settings, message):
    with pytest.raises(OptionError, match=message):
        train_lm(["a b"], **settings)


@pytest.mark.parametrize("suffix", ["", ".gz", ".xz", ".bz2"])
def test_a_written_arpa_file_reads_back_the_same(tmp_path, suffix):
    model = train_lm([*random_text(1), "größe naïve"], 4)
    model.write_arpa(tmp_path / f"lm.arpa{suffix}")
    found = listed(NgramModel.load(tmp_path / f"lm.arpa{suffix}"))
    assert found == {ngram: pytest.approx(v, rel=1e-5) for ngram, v in listed(model).items()}


@pytest.mark.parametrize("kind", ["trained", "pruned", "mixed"])
def test_kenlm_gives_written_files_the_same_scores(tmp_path, kind):
    kenlm = pytest.importorskip("kenlm")
    model = train_lm(random_text(2, 300), 4)
    if kind == "pruned":
        model = prune_lm(model, size=200)
    elif kind == "mixed":
        model = merge_lm(Mixture([model, train_lm(random_text(3, first=4), 2)]))
    model.write_arpa(tmp_path / "lm.arpa")
    peer = kenlm.Model(str(tmp_path / "lm.arpa"))
    for line in random_text(4, words=14):
        assert model.cost(line) == pytest.approx(-peer.score(line) * math.log(10), abs=1e-4)


def test_words_that_are_used_alike_share_a_class():
    groups = [["the", "a"], ["cat", "dog", "hen"], ["runs", "eats", "naps", "sits"]]
    model = train_class_lm(
        [f"{a} {b} {c}" for a in groups[0] for b in groups[1] for c in groups[2]], 3
    )
    assert [sorted(model.classmates(group[0])) for group in groups] == list(map(sorted, groups))
    assert model.cost("the cat runs") == pytest.approx(
        model.ngrams.cost(model.ngrams.words[model.classes[model.index(g[0])]] for g in groups)
        + math.log(2 * 3 * 4)
    )


@pytest.mark.parametrize("seed", range(4))
def test_no_single_move_improves_on_the_exchange_algorithm(seed):
    stream = [1 + int(word[1:]) for word in " ".join(random_text(seed, words=12)).split()]
    stream = [0, *(1 + np.unique(stream, return_inverse=True)[1]).tolist(), 0]
    bigrams = np.array([(*pair, n) for pair, n in Counter(pairwise(stream)).items()], np.int32)

    def likelihood(classes):
        sequence = [classes[word] for word in stream]
        pairs, sizes = Counter(pairwise(sequence)), Counter(sequence[1:])
        return sum(math.log(pairs[a, b] / sizes[a] / sizes[b]) for a, b in pairwise(sequence))

    found = exchange(bigrams, np.array([0] + [1 + n % 4 for n in range(max(stream))]), 1, 100)
    assert found[0] == 0 and set(found[1:]) == {1, 2, 3, 4}
    for word in range(1, len(found)):
        for home in range(1, 5):
            moved = found.copy()
            moved[word] = home
            assert likelihood(moved) <= likelihood(found) + 1e-5


def test_more_classes_than_words_gives_each_word_its_own():
    lines = random_text(5)
    assert train_class_lm(lines, 500).cost(lines[0]) == pytest.approx(
        train_lm(lines).cost(lines[0])
    )


def test_a_class_model_is_stored_whole_and_is_not_taken_for_ngrams(tmp_path):
    model = train_class_lm(random_text(6), 3)
    model.save(tmp_path / "classes.lm")
    assert load_lm(tmp_path / "classes.lm").cost("w1 W0 zebra") == model.cost("w1 w0 <unk>")
    with pytest.raises(FileError, match="is a class model"):
        NgramModel.load(tmp_path / "classes.lm")
