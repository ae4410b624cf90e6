"""Train a G2P model on nine tenths of a lexicon, and test it on the rest. Prints a table."""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import LEXICON, heading, machine, row

from wfst_asr import G2p, Lexicon
from wfst_asr.g2p.evaluation import count_errors


def split(lexicon: Lexicon, tuning: bool) -> tuple[Lexicon, Lexicon]:
    """The words to train on and to test on. Tuning sees nothing of the tenth that is reported."""
    words = sorted(lexicon.words)
    random.Random(0).shuffle(words)
    reported = set(words[0::10])
    tested = set(words[1::10]) if tuning else reported
    held_out = reported | tested
    return (
        Lexicon(entry for entry in lexicon.entries if entry.word not in held_out),
        Lexicon(entry for entry in lexicon.entries if entry.word in tested),
    )


def seconds(job: Callable[[], object]) -> str:
    """The median CPU time of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return f"{sorted(times)[1]:.3f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lexicon", nargs="?", default=LEXICON)
    parser.add_argument("--tuning", action="store_true", help="test on the tenth for settings")
    options = parser.parse_args()
    train, test = split(Lexicon.read(options.lexicon), options.tuning)
    heading(machine(), "", "wfst-asr")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.g2p"
        cost = seconds(lambda: G2p.train(train).save(path))
        row(f"Training on {len(train.words):,} words", cost)
        row("Stored size", f"{path.stat().st_size / 1e6:.2f} MB")
        row("Loading", seconds(lambda: G2p.load(path)))
        g2p = G2p.load(path)
    words = random.Random(0).choices(test.words, k=100)
    row("100 guesses", seconds(lambda: [g2p.guess(word) for word in words]))
    errors = count_errors(g2p, test)
    row(f"Wrong words, of {errors.words:,}", f"{errors.wrong_words / errors.words:.1%}")
    row("Phone errors", f"{errors.phone_errors / errors.phones:.1%}")


if __name__ == "__main__":
    main()
