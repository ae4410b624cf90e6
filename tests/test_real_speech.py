import lzma
from collections import Counter
from itertools import islice, pairwise

import jiwer
import numpy as np
from builders import written

from wfst_asr import Lexicon, Recognizer, build_graph, read_corpus, train_model
from wfst_asr.data.corpus import Corpus

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def error_rate(recognizer, corpus):
    heard = [result.text for result in recognizer.decode_all(corpus)]
    return jiwer.wer([utterance.text.lower() for utterance in corpus.utterances], heard)


def test_ten_minutes_of_digits_train_to_two_percent_errors(shared_data, tmp_path):
    entries = Lexicon.read(shared_data / "lm/lexicon.txt").entries
    model = train_model(shared_data / "digits/train", Lexicon(e for e in entries if e[0] in DIGITS))
    grammar = written(tmp_path / "G.txt", "".join(f"0 1 {digit}\n" for digit in DIGITS) + "1\n")
    corpus = read_corpus(shared_data / "digits/test", transcripts=True)
    assert len(corpus.utterances) == 300
    assert error_rate(Recognizer(build_graph(grammar, model), model), corpus) <= 0.02


def test_the_bundled_model_gets_most_words_of_read_speech(shared_data, tmp_path):
    # A small bigram model, from text that does not hold these sentences.
    with lzma.open(shared_data / "lm/text.txt.xz", "rt") as text:
        sentences = [["<s>", *line.lower().split(), "</s>"] for line in islice(text, 60_000)]
    words = Counter(word for sentence in sentences for word in sentence)
    pairs = Counter(pair for sentence in sentences for pair in pairwise(sentence))
    pairs = {pair: count - 0.7 for pair, count in pairs.items() if count > 2}
    left, total = words.copy(), words.total()
    for (first, _), count in pairs.items():
        left[first] -= count
    lines = ["\\data\\", f"ngram 1={len(words)}", f"ngram 2={len(pairs)}", "\\1-grams:"]
    lines += (f"{np.log10(n / total)} {w} {np.log10(left[w] / n)}" for w, n in words.items())
    lines.append("\\2-grams:")
    lines += (f"{np.log10(n / words[a])} {a} {b}" for (a, b), n in pairs.items())
    graph = build_graph(written(tmp_path / "lm.arpa", "\n".join([*lines, "\\end\\"])))
    utterances = read_corpus(shared_data / "librispeech/dev", transcripts=True).utterances
    assert error_rate(Recognizer(graph), Corpus(utterances[::20])) < 0.45
