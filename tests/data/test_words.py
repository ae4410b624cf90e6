import random

import pytest

from wfst_asr.data.words import Vocabulary, fold, is_unknown, plain_words

LISTED = "well known said mr. o'brien 'tis boys' boys hello x-ray <noise> café हिंदी #1 a\u00a0b"
WORDS = LISTED.split(" ")


@pytest.mark.parametrize(
    ("one", "other"),
    [("CAFÉ", "cafe\u0301"), ("Don’t", "don't"), ("STRASSE", "straße"), ("İzmir", "izmir")],
)
def test_spellings_of_a_word_fold_alike(one, other):
    assert fold(one) == fold(other)


def test_the_unknown_word_has_several_spellings():
    assert [is_unknown(word) for word in ("<UNK>", "[unk]", "unk")] == [True, True, False]


def test_the_closest_spelling_wins():
    vocabulary = Vocabulary(["US", "us", "masse", "maße", "ÉTÉ", "us"])
    found = [vocabulary.find(word) for word in ("US", "us", "Us", "Maße", "été", "ete")]
    assert found == [0, 1, 1, 3, 4, None]


@pytest.mark.parametrize(
    ("transcript", "expected"),
    [
        ("“Well-known,” said Mr. O’Brien.", ["well", "known", "said", "mr.", "o'brien"]),
        ("(X-ray) -- … hello—Mr.,", ["x-ray", "hello", "mr."]),
        ("\"'Tis boys', 'hello' boys!", ["'tis", "boys'", "hello", "boys"]),
        ("<NOISE>, #1 a\u00a0b", ["<noise>", "#1", "a\u00a0b"]),
        ("«\u00a0Cafe\u0301\u00a0» हिंदी। well\u00a0said", ["café", "हिंदी", "well", "said"]),
        ("<s> hello </s>", ["hello"]),
    ],
)
def test_transcripts_are_split_into_listed_words(transcript, expected):
    assert [WORDS[index] for _, index in Vocabulary(WORDS).split(transcript)] == expected


def test_unlisted_words_and_markers_stay_whole():
    split = Vocabulary(WORDS).split("Zed's, [hello]. <door-slam> 3.5 & well-zed")
    unlisted = [(word, None) for word in ("Zed's", "[hello]", "<door-slam>", "3.5", "&")]
    assert split == [*unlisted, ("well", 0), ("zed", None)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("'Tis the boys' ball, isn’t it?", "'tis the boys' ball isn't it"),
        ("He said 'hello' and ‘nice dogs’.", "he said hello and nice dogs"),
        ("'Go home,' said the boys' aunt", "go home said the boys' aunt"),
        ("'...and so,' the boys' aunt", "and so the boys' aunt"),
        ("well-known [noise], 1,000", "well known [noise] 1,000"),
    ],
)
def test_plain_words_keep_only_apostrophes_that_belong_to_a_word(text, expected):
    assert plain_words(text) == expected.split()


def test_random_capitals_and_punctuation_never_change_the_words():
    rng, words = random.Random(0), ["a", "it's", "été", "да", "λόγος", "हिंदी"]
    vocabulary = Vocabulary(words)
    for _ in range(300):
        spoken = rng.choices(words, k=rng.randrange(6))
        text = "".join(
            rng.choice(["", "“", "(", "¿"])
            + rng.choice([str.upper, str.capitalize, str])(word)
            + rng.choice([" ", ", ", "...", "—", "!” ", " - ", "\t"])
            for word in spoken
        )
        assert [words[index] for _, index in vocabulary.split(text)] == spoken
        assert plain_words(text) == [word.casefold() for word in spoken]
