"""What each recipe and training option gains on dev. Prints a Markdown table.

Models that WORK already holds are used again.
"""

import argparse
import lzma
from collections import Counter
from pathlib import Path

from measuring import (
    DATA,
    LARGE,
    LEXICON,
    OURS,
    SMALL,
    heading,
    machine,
    measure,
    prepare,
    row,
    wer,
)

SYSTEMS = (
    "mono",
    "tri",
    "tri --word-probabilities",
    "tri --plp",
    "tri --pitch",
    "tri --telephone",
    "tri --context 2",
    "tri few",
    "tri --context 5 few",
    "tri --baum-welch",
    "tri --soft-tying",
    "tri letters",
    "lda",
    "sat --vtln",
    "sat",
    "mmi",
    "hybrid",
)


def few_words(work: Path) -> Path:
    """A trigram of the 3,000 commonest words. With them all, a graph of quinphones is too large."""
    text, lm = DATA / "lm/text.txt.xz", work / "few.arpa"
    if not lm.exists():
        common = Counter(lzma.decompress(text.read_bytes()).decode().split()).most_common(3000)
        (work / "few.txt").write_text("".join(f"{word}\n" for word, _ in common))
        train = ["lm", "train", text, "--order", 3, "--vocabulary", "few.txt", "--out", "all.arpa"]
        measure([*OURS, *train], work)
        measure([*OURS, "lm", "prune", "all.arpa", "--size", 100_000, "--out", lm], work)
    return lm


def evaluate(work: Path, system: str) -> None:
    lm = few_words(work) if system.endswith(" few") else SMALL
    recipe, *flags = system.removesuffix(" few").split()
    name = "_".join([recipe, *flags])
    model, graph, lattices = (f"{name}.{kind}" for kind in ("model", "graph", "lattices"))
    flags = [] if flags == ["letters"] else [*flags, "--lexicon", LEXICON]
    train = [*OURS, "train", "train", "--recipe", recipe, *flags, "--out", model]
    cost = "" if (work / model).exists() else measure(train, work, cores=2)
    measure([*OURS, "graph", "--model", model, "--lm", lm, "--out", graph], work)
    decode = ["decode", "--model", model, "--graph", graph, "dev", "--lattices", lattices]
    measure([*OURS, *decode, "--out", "first.txt"], work, cores=2)
    measure([*OURS, "rescore", lattices, "--lm", LARGE, "--out", "second.txt"], work, cores=2)
    errors = (f"{wer(work, file):.2f}%" for file in ("first.txt", "second.txt"))
    label = f"`{system}`".replace(" letters`", "`, no lexicon").replace(" few`", "`, 3,000 words")
    row(label, *errors, cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("systems", nargs="*", default=SYSTEMS, help="default: all")
    options = parser.parse_args()
    prepare(options.work.resolve(), "train", "dev")
    heading(machine(), "`--recipe`", "WER, `small`", "Rescored, `large`", "Training, two cores")
    for system in options.systems:
        evaluate(options.work.resolve(), system)


if __name__ == "__main__":
    main()
