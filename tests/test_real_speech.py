import jiwer
from builders import written

from wfst_asr import Lexicon, Recognizer, build_graph, read_corpus, train_model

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
