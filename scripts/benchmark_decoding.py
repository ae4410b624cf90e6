"""Kaldi's tri2 model in both toolkits: the same model, words and audio. Prints Markdown tables."""

import argparse
import re
import sys
from pathlib import Path

import numpy as np
import soundfile
from measuring import (
    DATA,
    KALDI,
    LARGE,
    LEXICON,
    OURS,
    SMALL,
    WORDS,
    Cost,
    fresh_cache,
    heading,
    kaldi_best_wer,
    kaldi_decode,
    machine,
    measure,
    prepare,
    ratio,
    row,
    wer,
)

TRI2, MODEL = DATA / "kaldi/tri2", ("--model", "tri2.model")
KALDI_SETTINGS = "--beam 13 --lattice-beam 6 --max-active 7000 --acoustic-scale 0.083333".split()  # noqa: SIM905
TEN_WORDS = ("yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go")
API = """
import pathlib, wfst_asr
recognizer = wfst_asr.Recognizer("tri2.graph", "tri2.model")
for path in sorted(pathlib.Path("dev/wav").iterdir()):
    print(path.stem, recognizer.decode(path).text)
"""


def decode(work: Path, *options: object, graph: str = "tri2", source: str = "dev", **how) -> Cost:
    command = [*OURS, "decode", *MODEL, "--graph", f"{graph}.graph", source, *options]
    return measure([*command, "--out", "ours.txt", "--lattices", "ours.lattices"], work, **how)


def median_of(runs: int, run) -> Cost:
    return sorted(run() for _ in range(runs))[runs // 2]


def oracle_wer(work: Path, archive: str) -> float:
    """By Kaldi's lattice-oracle, for both sides. No lattice can hold a word outside words.txt."""
    numbers = dict(line.split() for line in WORDS.read_text().splitlines())
    lines = [line.split() for line in (work / "dev/text").read_text().splitlines()]
    spelled = (
        " ".join([name, *(numbers.get(w, "9999999") for w in text)]) for name, *text in lines
    )
    (work / "reference.int").write_text("\n".join(spelled) + "\n")
    command = f"lattice-oracle ark:{archive} ark:reference.int ark:/dev/null 2>&1"
    measure(command, work, out=work / "oracle.txt")
    return float(re.findall(r"Overall %WER ([\d.]+)", (work / "oracle.txt").read_text())[0])


def quality(work: Path) -> str:
    command = [*OURS, "export", "lattices", "ours.lattices", "--words", WORDS, "--out", "ours.ark"]
    measure(command, work)
    return f"WER {wer(work, 'ours.txt'):.2f}%, oracle {oracle_wer(work, 'ours.ark'):.2f}%"


def write_clips(work: Path, name: str, seconds: int, count: int) -> None:
    """A Kaldi data directory of clips cut from dev, each its own speaker."""
    folder = work / name
    folder.mkdir(exist_ok=True)
    paths = sorted((work / "dev/wav").iterdir())
    speech = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths])
    names = [f"clip{number:04}" for number in range(count)]
    for number, clip in enumerate(names):
        samples = speech[number * 48000 :][: seconds * 16000]
        soundfile.write(folder / f"{clip}.wav", samples, 16000)
    (folder / "wav.scp").write_text("".join(f"{n} {folder / n}.wav\n" for n in names))
    for table in ("utt2spk", "spk2utt"):
        (folder / table).write_text("".join(f"{n} {n}\n" for n in names))


def kaldi_on(work: Path, source: str, graph: str = "kaldi_tri2") -> Cost:
    features = measure([*KALDI, "feats", TRI2, source, "kaldi_other"], work)
    return features.then(measure([*KALDI, "decode", TRI2, graph, "kaldi_other"], work))


def same_words(work: Path) -> str:
    measure([*KALDI, "best", "kaldi_tri2/lat.ark", 12], work, out=work / "kaldi_best.txt")
    ours, theirs = (
        {tuple(line.split()) for line in (work / name).read_text().splitlines()}
        for name in ("ours.txt", "kaldi_best.txt")
    )
    return f"{len(ours & theirs)} of {len(theirs)} transcripts the same"


def targets(work: Path) -> tuple[Cost, float]:
    heading(machine(), "", "wfst-asr", "Kaldi", "Ratio")
    measure([*OURS, "import", "kaldi", TRI2, "--out", "tri2.model"], work)
    fresh_cache(work)
    build = [*OURS, "graph", *MODEL, "--lexicon", LEXICON, "--lm", SMALL, "--out", "tri2.graph"]
    ours, theirs = measure(build, work), measure([*KALDI, "graph", TRI2, SMALL, "kaldi_tri2"], work)
    row("Building the graph", ours, theirs, ratio(theirs, ours))
    ours, theirs = ((work / name).stat().st_size for name in ("tri2.graph", "kaldi_tri2/HCLG.fst"))
    row(
        "The stored graph",
        f"{ours / 1e6:.0f} MB",
        f"{theirs / 1e6:.0f} MB",
        f"{theirs / ours:.1f}x",
    )

    before = decode(work)  # timed on both sides of Kaldi's long run, in case the machine drifts
    kaldi = kaldi_decode(work, "tri2")
    one = sorted([before, decode(work), decode(work)])[1]
    best, weight = kaldi_best_wer(work, "kaldi_tri2/lat.ark")
    oracle = oracle_wer(work, "kaldi_tri2/lat.ark")
    theirs = f"{kaldi}; WER {best:.2f}% (weight {weight}), oracle {oracle:.2f}%"
    row("Decoding, default settings", f"{one}; {quality(work)}", theirs, ratio(kaldi, one))
    (work / "ours.lattices").replace(work / "tri2.lattices")
    two = median_of(3, lambda: decode(work, cores=2))
    row("Two threads", two, "", f"{one.seconds / two.seconds:.2f}x one thread")
    avx2 = {"environment": {"WFST_ASR_SIMD": "avx2"}}
    for label, options, how in (
        ("Default settings, AVX2 forced", [], avx2),
        ("Kaldi's beams and scale", KALDI_SETTINGS, {}),
        ("The same, AVX2 forced", KALDI_SETTINGS, avx2),
        ("Kaldi's beams and scale, `--lookahead 0`", [*KALDI_SETTINGS, "--lookahead", 0], {}),
    ):
        ours = decode(work, *options, **how)
        row(label, f"{ours}; {quality(work)}", "", ratio(kaldi, ours))
    imported = ["import", "graph", "kaldi_tri2", *MODEL, "--words", WORDS, "--out", "kaldis.graph"]
    measure([*OURS, *imported], work)
    ours = decode(work, *KALDI_SETTINGS, graph="kaldis")
    row("Kaldi's beams, scale and HCLG", f"{ours}; {same_words(work)}", "", ratio(kaldi, ours))

    write_clips(work, "clip", 3, 1)
    ours = median_of(5, lambda: decode(work, source="clip"))
    theirs = median_of(5, lambda: kaldi_on(work, "clip"))
    row("A 3-second clip, from process start", ours, theirs, ratio(theirs, ours))
    ours = median_of(
        3, lambda: measure([*OURS, "features", *MODEL, "train", "--out", "f.ark"], work)
    )
    theirs = median_of(3, lambda: measure([*KALDI, "feats", TRI2, "train", "kaldi_other"], work))
    row("Features of `train`", ours, theirs, ratio(theirs, ours))
    return kaldi, best


def untuned(work: Path, kaldi: Cost) -> None:
    heading("Inputs that nothing was tuned on", "", "wfst-asr", "Kaldi", "Ratio")
    grams = "".join(f"-1.0414\t{word}\n" for word in (*TEN_WORDS, "</s>"))
    arpa = f"\\data\\\nngram 1=12\n\n\\1-grams:\n-99\t<s>\n{grams}\n\\end\\\n"
    (work / "ten.arpa").write_text(arpa)
    ours = measure([*OURS, "graph", *MODEL, "--lm", "ten.arpa", "--out", "ten.graph"], work)
    theirs = measure([*KALDI, "graph", TRI2, "ten.arpa", "kaldi_ten"], work)
    row("Ten words: the graph", ours, theirs, ratio(theirs, ours))
    ours, theirs = decode(work, graph="ten"), kaldi_on(work, "dev", "kaldi_ten")
    row("Ten words: decoding `dev`", ours, theirs, ratio(theirs, ours))

    write_clips(work, "seconds", 1, 1000)
    ours, theirs = decode(work, source="seconds"), kaldi_on(work, "seconds")
    row("1,000 one-second files", ours, theirs, ratio(theirs, ours))
    ours = measure([sys.executable, "-c", API], work)
    row("`Recognizer.decode` on each file of `dev`", ours, kaldi, ratio(kaldi, ours))

    ours = measure([*OURS, "graph", *MODEL, "--lm", LARGE, "--out", "large.graph"], work)
    row("`large` as the first pass: the graph", ours, "", "")
    row("`large`: decoding", f"{decode(work, graph='large')}; {quality(work)}", "", "")

    mono = ["--model", "mono.model"]
    train = [*OURS, "train", "train", "--lexicon", LEXICON, "--recipe", "mono", "--out", mono[1]]
    row("Monophones: training, two cores", measure(train, work, cores=2), "", "")
    ours = measure([*OURS, "graph", *mono, "--lm", SMALL, "--out", "mono.graph"], work)
    row("Monophones: the graph", ours, "", "")
    ours = decode(work, *mono, graph="mono")
    row("Monophones: decoding", f"{ours}; WER {wer(work, 'ours.txt'):.2f}%", "", "")


def engines(work: Path) -> None:
    heading("The graph, by each engine", "`--engine`", "Cost")
    for engine in ("native", "openfst"):
        build = [*OURS, "graph", *MODEL, "--lm", SMALL, "--engine", engine, "--out", "engine.graph"]
        row(engine, measure(build, work))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a scratch folder")
    parser.add_argument("--plot", type=Path, help="also sweep the beams, and draw the result here")
    parser.add_argument("--engines", action="store_true", help="also build the graph by OpenFst")
    options = parser.parse_args()
    work = options.work.resolve()
    prepare(work, "train", "dev")
    kaldi, kaldi_wer = targets(work)
    untuned(work, kaldi)
    if options.plot:
        from beam_sweep import sweep

        sweep(work, decode, (kaldi.seconds, kaldi_wer), options.plot)
    if options.engines:
        engines(work)


if __name__ == "__main__":
    main()
