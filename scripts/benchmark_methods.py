"""What each recipe and training option gains on dev. Prints a Markdown table."""

import argparse
from pathlib import Path

from measuring import LARGE, LEXICON, OURS, SMALL, heading, machine, measure, prepare, row, wer

SYSTEMS = (
    "mono",
    "tri",
    "tri --word-probabilities",
    "tri --plp",
    "tri --pitch",
    "tri --telephone",
    "tri --context 2",
    "tri --context 5",
    "tri --baum-welch",
    "tri --soft-tying",
    "tri letters",
    "lda",
    "sat --vtln",
    "sat",
    "mmi",
)


def evaluate(work: Path, system: str) -> None:
    name, (recipe, *flags) = system.replace(" ", "_"), system.split()
    model, graph, lattices = (f"{name}.{kind}" for kind in ("model", "graph", "lattices"))
    flags = [] if flags == ["letters"] else [*flags, "--lexicon", LEXICON]
    cost = measure(
        [*OURS, "train", "train", "--recipe", recipe, *flags, "--out", model], work, cores=2
    )
    measure([*OURS, "graph", "--model", model, "--lm", SMALL, "--out", graph], work)
    decode = ["decode", "--model", model, "--graph", graph, "dev", "--lattices", lattices]
    measure([*OURS, *decode, "--out", "first.txt"], work, cores=2)
    measure([*OURS, "rescore", lattices, "--lm", LARGE, "--out", "second.txt"], work, cores=2)
    errors = (f"{wer(work, file):.2f}%" for file in ("first.txt", "second.txt"))
    row(f"`{system}`".replace(" letters`", "`, no lexicon"), *errors, cost)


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
