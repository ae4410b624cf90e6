"""Train, build the graph, decode and rescore, beside Kaldi's tri1. Prints a Markdown table."""

import argparse
from pathlib import Path

from measuring import (
    DATA,
    DIGITS,
    KALDI,
    LARGE,
    LEXICON,
    OURS,
    SMALL,
    fresh_cache,
    heading,
    kaldi_best_wer,
    kaldi_decode,
    kaldi_train,
    machine,
    measure,
    prepare,
    ratio,
    row,
    wer,
)


def digit_errors(work: Path) -> float:
    (work / "digits.txt").write_text("".join(f"0 1 {word}\n" for word in DIGITS) + "1\n")
    train, test, model = DATA / "digits/train", DATA / "digits/test", ["--model", "digits.model"]
    measure([*OURS, "train", train, "--lexicon", LEXICON, "--out", "digits.model"], work)
    measure([*OURS, "graph", *model, "--lm", "digits.txt", "--out", "digits.graph"], work)
    measure([*OURS, "decode", *model, "--graph", "digits.graph", test, "--out", "heard.txt"], work)
    return wer(work, "heard.txt", test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument(
        "--kaldi-recipes", type=Path, help="Kaldi's egs/wsj/s5; without it, Kaldi does not train"
    )
    options = parser.parse_args()
    work, model = options.work.resolve(), ["--model", "tri.model"]
    prepare(work, "train", "dev")
    heading(machine(), "", "wfst-asr", "Kaldi `tri1`", "Ratio")

    train = [*OURS, "train", "train", "--lexicon", LEXICON, "--recipe", "tri", "--out", "tri.model"]
    ours = measure(train, work, cores=2)
    if options.kaldi_recipes:
        theirs = kaldi_train(work, options.kaldi_recipes, "tri1")
        row("Training, two cores", ours, theirs, ratio(theirs, ours))
    else:
        row("Training, two cores", ours, "not run", "")

    fresh_cache(work)
    ours = measure([*OURS, "graph", *model, "--lm", SMALL, "--out", "tri.graph"], work)
    theirs = measure([*KALDI, "graph", DATA / "kaldi/tri1", SMALL, "kaldi_tri1"], work)
    row("Building the graph", ours, theirs, ratio(theirs, ours))

    outputs = ["--out", "first.txt", "--lattices", "tri.lattices"]
    ours = measure([*OURS, "decode", *model, "--graph", "tri.graph", "dev", *outputs], work)
    theirs = kaldi_decode(work, "tri1")
    row("Decoding `dev`, audio to lattices", ours, theirs, ratio(theirs, ours))
    best = "{:.2f}% (weight {})".format
    kaldi_wer = best(*kaldi_best_wer(work, "kaldi_tri1/lat.ark"))
    row("WER, `small`", f"{wer(work, 'first.txt'):.2f}%", kaldi_wer, "")

    measure([*OURS, "rescore", "tri.lattices", "--lm", LARGE, "--out", "second.txt"], work)
    measure([*KALDI, "carpa", LARGE, "large.carpa"], work)
    measure([*KALDI, "rescore", "kaldi_tri1", "large.carpa", "kaldi_tri1/lat.ark", "new.ark"], work)
    kaldi_wer = best(*kaldi_best_wer(work, "new.ark"))
    row("WER, rescored with `large`", f"{wer(work, 'second.txt'):.2f}%", kaldi_wer, "")
    row("Errors on `digits/test`", f"{digit_errors(work):.2f}%", "", "")


if __name__ == "__main__":
    main()
