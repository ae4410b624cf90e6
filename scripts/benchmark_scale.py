"""What training costs as the corpus grows, from copies of train. Prints a Markdown table."""

import argparse
from pathlib import Path

from measuring import LEXICON, OURS, heading, machine, measure, prepare, row

import wfst_asr


def copies_of_train(work: Path, count: int) -> str:
    """A Kaldi data directory that lists each file several times, under other IDs and speakers."""
    folder = work / f"train_x{count}"
    folder.mkdir(exist_ok=True)
    for table in ("wav.scp", "text", "utt2spk"):
        rows = [
            line.split(maxsplit=1) for line in (work / "train" / table).read_text().splitlines()
        ]
        lines = (
            f"{copy}-{name} {f'{copy}-' * (table == 'utt2spk')}{value}\n"
            for copy in range(count)
            for name, value in rows
        )
        (folder / table).write_text("".join(lines))
    return folder.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("copies", type=int, nargs="*", default=[1, 10], help="default: 1 10")
    options = parser.parse_args()
    work = options.work.resolve()
    prepare(work, "train", kaldi=False)
    heading(machine(), "Hours", "`sat` on two cores", "CPU time for each hour", "The model")
    for count in options.copies:
        corpus, out = copies_of_train(work, count), f"x{count}.model"
        cost = measure([*OURS, "train", corpus, "--lexicon", LEXICON, "--out", out], work, cores=2)
        model = wfst_asr.Model.load(work / out)
        hours = model.notes["seconds"] / 3600
        row(f"{hours:.1f}", cost, f"{cost.cpu_seconds / hours:.0f} s", model.emissions.summary)


if __name__ == "__main__":
    main()
