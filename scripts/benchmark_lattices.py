"""Measure the lattice and language-model tools beside Kaldi's and KenLM's, on one core.

    python scripts/benchmark_lattices.py WORK

WORK holds dev/ (a Kaldi data directory), tri2.model, tri2.lattices, and Kaldi's own decode in
kaldi_tri2/lat.ark and G.fst. Each side works on its own lattices unless a row says otherwise.
"""

import argparse
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
from measuring import (
    DATA,
    KALDI,
    LARGE,
    OURS,
    WORDS,
    Command,
    Cost,
    heading,
    machine,
    measure,
    prepare,
    row,
)
from rapidfuzz.distance import Levenshtein

import wfst_asr
from wfst_asr import Hypothesis, Span
from wfst_asr.data.corpus import read_transcripts
from wfst_asr.lattice.confidence import normalised_cross_entropy
from wfst_asr.lattice.reference import Reference

LATTICES, ARCHIVE = "tri2.lattices", "kaldi_tri2/lat.ark"
LM_WEIGHTS = range(12, 21)
ALIGN_WORDS = shlex.join(
    [
        "lattice-align-words",
        str(DATA / "kaldi/lang/phones/word_boundary.int"),
        str(DATA / "kaldi/tri2/final.mdl"),
    ]
)


class Benchmark:
    def __init__(self, work: Path, repeats: int) -> None:
        self.work, self.repeats = work, repeats
        self.truth = read_transcripts(work / "dev")
        self.words = dict(line.split()[::-1] for line in WORDS.read_text().splitlines())
        scale = next(iter(wfst_asr.load_lattices(work / LATTICES).values())).acoustic_scale
        self.lm_weight, self.scale = 1 / scale, f"--acoustic-scale={scale}"

    def cost(self, command: Command) -> Cost:
        """The quickest run. One that takes several seconds is steady enough not to repeat."""
        costs = [measure(command, self.work)]
        while len(costs) < self.repeats and costs[0].seconds < 3:
            costs.append(measure(command, self.work))
        return min(costs)

    def race(self, task: str, arguments: str, peer: Command) -> None:
        ours, theirs = self.cost([*OURS, *arguments.split()]), self.cost(peer)
        ratios = (f"{theirs[column] / ours[column]:.1f}x" for column in (0, 1))
        row(task, ours, theirs, *ratios)

    def speed(self) -> None:
        heading("Whole processes", "Task", "wfst-asr", "Peer", "Faster by", "In CPU time")
        for packed, name in (LARGE, "large.arpa"), (DATA / "lm/text.txt.xz", "text.txt"):
            measure(["xzcat", packed], self.work, out=self.work / name)
        self.race(
            "Compiling `large.arpa`",
            "lm compile large.arpa --out large.lm",
            [*KALDI, "carpa", "large.arpa", "large.carpa"],
        )
        self.race(
            "Rescoring with `large`",
            f"rescore {LATTICES} --lm large.lm --out large.txt --lattices large.lattices --jobs 1",
            [*KALDI, "rescore", "kaldi_tri2", "large.carpa", ARCHIVE, "large.ark"],
        )
        for n in 10, 100:
            self.race(
                f"{n}-best lists",
                f"nbest {LATTICES} -n {n} --out nbest.txt",
                f"lattice-to-nbest --n={n} {self.scale} ark:{ARCHIVE} ark:- | "
                "nbest-to-linear ark:- ark:/dev/null ark,t:kaldi_nbest.txt",
            )
        self.race(
            "Consensus, words alone",
            f"consensus {LATTICES} --out consensus.txt",
            f"lattice-mbr-decode {self.scale} ark:{ARCHIVE} ark,t:kaldi_consensus.txt",
        )
        for command, title in ("consensus", "Consensus"), ("best", "Best path"):
            self.race(
                f"{title}, as CTM with confidences",
                f"{command} {LATTICES} --out {command}.ctm",
                f"{ALIGN_WORDS} ark:{ARCHIVE} ark:- | lattice-to-ctm-conf {self.scale} "
                f"--decode-mbr={str(command == 'consensus').lower()} --confidence-digits=3 "
                f"ark:- kaldi_{command}.ctm",
            )
        training = "lm train text.txt --order 3 --verbatim --out trigram.arpa"
        if shutil.which("lmplz"):
            self.race("A trigram", training, "lmplz -o 3 -S 1G -T . < text.txt > kenlm.arpa")
        else:
            row("A trigram", self.cost([*OURS, *training.split()]), "no lmplz on PATH", "", "")

    def wer(self, hypotheses: Path | dict[str, str]) -> float:
        return 100 * wfst_asr.score(self.work / "dev", hypotheses).wer

    def kaldi_wer(self, archive: str, weight: float) -> float:
        measure([*KALDI, "best", archive, weight], self.work, out=self.work / "kaldi_best.txt")
        return self.wer(self.work / "kaldi_best.txt")

    def our_wer(self, name: str, weight: float) -> float:
        lattices = wfst_asr.load_lattices(self.work / name)
        return self.wer({key: each.best_path(1 / weight).text for key, each in lattices.items()})

    def accuracy(self) -> None:
        heading("Word error rate, %", "", "wfst-asr", "Kaldi")
        weight, work = self.lm_weight, self.work
        first = self.our_wer(LATTICES, weight), self.kaldi_wer(ARCHIVE, weight)
        row(f"Best path, LM weight {weight:.3g}", *(f"{wer:.2f}" for wer in first))
        lines = map(str.split, (work / "kaldi_consensus.txt").read_text().splitlines())
        theirs = {name: " ".join(map(self.words.get, words)) for name, *words in lines}
        second = self.wer(work / "consensus.txt"), self.wer(theirs)
        row("Consensus", *(f"{b:.2f} ({b - a:+.2f})" for a, b in zip(first, second, strict=True)))

        def at_best_weight(wer, name: str) -> str:
            return "{:.2f} (weight {})".format(*min((wer(name, w), w) for w in LM_WEIGHTS))

        peer = at_best_weight(self.kaldi_wer, "large.ark")
        row("Rescored with `large`", at_best_weight(self.our_wer, "large.lattices"), peer)
        importing = f"import lattices {ARCHIVE} --model tri2.model --out kaldi.lattices --words"
        measure([*OURS, *importing.split(), WORDS], work)
        rescoring = "rescore kaldi.lattices --lm large.lm --lattices kaldi_large.lattices"
        measure([*OURS, *rescoring.split()], work)
        ours = at_best_weight(self.our_wer, "kaldi_large.lattices")
        row("The same, both from Kaldi's lattices", ours, peer)

    def ctm(self, name: str) -> dict[str, list[Span]]:
        def spelled(hypothesis: Hypothesis) -> list[Span]:
            return [word._replace(text=self.words[word.text]) for word in hypothesis.words]

        return {
            key: spelled(each) if name.startswith("kaldi") else list(each.words)
            for key, each in wfst_asr.read_ctm(self.work / name).items()
        }

    def confidences(self) -> None:
        # The default calibration was fitted on the first, third, fifth ... speakers in this order.
        speakers = sorted({each.speaker for each in self.truth.values()})[1::2]
        title = f"Confidences, on the {len(speakers)} speakers that calibration did not see"
        heading(title, "", "Normalised cross entropy", "Right, of words marked 0.85 to 0.95")
        for command in "best", "consensus":
            for side, prefix in ("wfst-asr", ""), ("Kaldi, which does not calibrate", "kaldi_"):
                pairs = []
                for key, words in self.ctm(f"{prefix}{command}.ctm").items():
                    if self.truth[key].speaker in speakers:
                        marks = Reference(self.truth[key].text).marks([w.text for w in words])
                        pairs += zip([word.confidence for word in words], marks, strict=True)
                values, right = np.array([pair for pair in pairs if pair[1] is not None]).T
                near = right[(values >= 0.85) & (values <= 0.95)]
                # Kaldi prints 1.000 for many wrong words; half a digit keeps their cost finite.
                entropy = normalised_cross_entropy(values.clip(5e-4, 1 - 5e-4), right > 0)
                row(f"`{command}`: {side}", f"{entropy:.3f}", f"{near.mean():.1%} of {len(near)}")

    def correct_words(self, name: str) -> dict[tuple[str, int], Span]:
        """By utterance and place in the reference."""
        found = {}
        for key, words in self.ctm(name).items():
            said, heard = self.truth[key].text.lower().split(), [word.text for word in words]
            for place, own, size in Levenshtein.opcodes(said, heard).as_matching_blocks():
                found |= {(key, place + step): words[own + step] for step in range(size)}
        return found

    def word_times(self) -> None:
        measure(
            f"lattice-1best {self.scale} ark:{ARCHIVE} ark:- | {ALIGN_WORDS} ark:- ark:- | "
            "nbest-to-ctm ark:- kaldi_times.ctm",
            self.work,
        )
        ours, theirs = self.correct_words("best.ctm"), self.correct_words("kaldi_times.ctm")
        gaps = np.abs([np.subtract(ours[k][1:3], theirs[k][1:3]) for k in ours if k in theirs])
        heading("Word times against `lattice-align-words`", "Words", "Within 30 ms", "Equal")
        shares = (f"{(gaps < seconds + 1e-6).mean():.1%}" for seconds in (0.03, 0))
        row(f"{len(gaps)} that both have right", *shares)

    def perplexity(self) -> None:
        text = self.work / "dev.txt"
        text.write_text("".join(f"{each.text.lower()}\n" for each in self.truth.values()))
        heading("Perplexity of the trigram on `dev`, without OOVs", "Estimated by", "Perplexity")
        peers = [("KenLM", "kenlm.arpa")] if shutil.which("lmplz") else []
        for side, name in [("wfst-asr", "trigram.arpa"), *peers]:
            lm = wfst_asr.NgramModel.load(self.work / name, cache=False)
            row(side, f"{wfst_asr.perplexity(lm, text, True).without_oovs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each short command")
    options = parser.parse_args()
    prepare(options.work)
    for name in "dev", "tri2.model", LATTICES, ARCHIVE, "kaldi_tri2/G.fst":
        if not (options.work / name).exists():
            sys.exit(f"{options.work / name} is missing")
    print(machine())
    benchmark = Benchmark(options.work, options.repeats)
    benchmark.speed()
    benchmark.accuracy()
    benchmark.confidences()
    benchmark.word_times()
    benchmark.perplexity()


if __name__ == "__main__":
    main()
