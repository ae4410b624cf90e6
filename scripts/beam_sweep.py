"""WER against speed for both toolkits, as the beam widens. Part of benchmark_decoding.py."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile
from measuring import DATA, KALDI, heading, kaldi_best_wer, measure, row, wer

OUR_BEAMS = (6, 7, 8, 9, 10, 11, 12)
KALDI_BEAMS = (7, 9, 11)  # and its default, 13, which has been measured already


def seconds_to_reach(points: list[tuple[float, float]], target: float) -> float | None:
    """Interpolated between the (seconds, WER) points that lie on either side of a WER.

    If even the quickest setting is more accurate, its time counts.
    """
    seconds, errors = np.array(sorted(points)).T
    errors = np.minimum.accumulate(errors)
    if target < errors[-1]:
        return None
    reached = np.argmax(errors <= target) + 1
    return float(np.exp(np.interp(-target, -errors[:reached], np.log(seconds[:reached]))))


def sweep(work: Path, decode, kaldi_default: tuple[float, float], picture: Path) -> None:
    ours = [(decode(work, "--beam", beam).seconds, wer(work, "ours.txt")) for beam in OUR_BEAMS]
    theirs, model = [], DATA / "kaldi/tri2"
    features = measure([*KALDI, "feats", model, "dev", "kaldi_other"], work)
    for beam in KALDI_BEAMS:
        command = [*KALDI, "decode", model, "kaldi_tri2", "kaldi_other", f"--beam={beam}"]
        seconds = features.seconds + measure(command, work).seconds
        theirs.append((seconds, kaldi_best_wer(work, "kaldi_other/lat.ark")[0]))
    theirs.append(kaldi_default)

    heading("At equal WER", "Kaldi's beam", "WER", "Kaldi", "wfst-asr", "Ratio")
    for beam, (seconds, error) in zip((*KALDI_BEAMS, 13), theirs, strict=True):
        needed = seconds_to_reach(ours, error)
        cells = (f"{needed:.1f} s", f"{seconds / needed:.1f}x") if needed else ("out of range", "")
        row(beam, f"{error:.2f}%", f"{seconds:.0f} s", *cells)

    speech = sum(soundfile.info(path).duration for path in (work / "dev/wav").iterdir())
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for name, points, beams in (
        ("wfst-asr", ours, OUR_BEAMS),
        ("Kaldi", theirs, (*KALDI_BEAMS, 13)),
    ):
        seconds, errors = np.array(points).T
        axes.semilogx(seconds / speech, errors, "o-", label=name)
        for beam, x, y in zip(beams, seconds / speech, errors, strict=True):
            axes.annotate(str(beam), (x, y), (4, 5), textcoords="offset points", fontsize=8)
    axes.set(xlabel="Real-time factor, one core (labels are beams)", ylabel="WER on dev (%)")
    axes.grid(which="both", alpha=0.3)
    axes.legend()
    figure.savefig(picture, dpi=110)
