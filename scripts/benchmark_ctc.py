"""Decode wav2vec2's posteriors of dev beside pyctcdecode and flashlight-text, on one core.

    python -m venv peers && peers/bin/pip install pyctcdecode flashlight-text kenlm
    python scripts/benchmark_ctc.py WORK --peers peers/bin/python

The peers need an environment of their own, where this script runs itself. Posteriors and the
graph are kept in WORK, and used again. Times are CPU times of the search alone: from posteriors in
memory to text, with models loaded, the better of two runs. Each system's weights were tuned on
half of the utterances.
"""

import argparse
import json
import lzma
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from measuring import DATA, LARGE, SMALL, heading, machine, row

MODEL = "facebook/wav2vec2-base-960h"
_NARROW = {"min_active": 0, "skip_margin": 4, "lookahead": 1}
# The peers give text alone, as a lattice beam of 0 does. Rescoring needs a wider one.
OURS = {
    "small": [{}, *({"beam": beam, "lattice_beam": 0, **_NARROW} for beam in (24, 20))],
    "small, then large": [{}, *({"beam": 24, "lattice_beam": beam, **_NARROW} for beam in (5, 2))],
}
WEIGHTS = {
    "pyctcdecode": {"alpha": 0.5, "beta": 1.5, "unk_score_offset": -10},
    "flashlight-text": {"lm_weight": 1.0, "word_score": 4, "unk_score": 0},
}
_PYCTCDECODE = [{}, {"beam_width": 8, "token_min_logp": -3, "beam_prune_logp": -6}]
BEAMS = {
    ("pyctcdecode", "small"): _PYCTCDECODE,
    ("pyctcdecode", "large"): _PYCTCDECODE,
    ("flashlight-text", "small"): [
        {"beam_size": size, "beam_size_token": tokens, "beam_threshold": threshold}
        for size, tokens, threshold in ((25, 8, 25), (10, 4, 15), (10, 2, 10), (3, 2, 10))
    ],
}

Search = Callable[[np.ndarray], str]


def vocabulary(arpa: Path) -> list[str]:
    with arpa.open() as lines:
        next(line for line in lines if line.startswith("\\1-grams"))
        return [line.split()[1] for line in iter(lines.readline, "\n") if "<" not in line]


def pyctcdecode(tokens: list[str], arpa: Path) -> Callable[..., Search]:
    from pyctcdecode import build_ctcdecoder

    decoder = build_ctcdecoder(tokens, str(arpa), vocabulary(arpa))

    def configured(alpha: float, beta: float, unk_score_offset: float, **beams: Any) -> Search:
        decoder.reset_params(alpha=alpha, beta=beta, unk_score_offset=float(unk_score_offset))
        return lambda scores: decoder.decode(scores, **beams)

    return configured


def flashlight(tokens: list[str], arpa: Path) -> Callable[..., Search]:
    from flashlight.lib.text import decoder as fl
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words = [*(word for word in vocabulary(arpa) if set(word) <= set(tokens)), "<unk>"]
    lm, gap, unknown = KenLM(str(arpa), Dictionary(words)), tokens.index("|"), len(words) - 1
    trie, start = fl.Trie(len(tokens), gap), lm.start(False)
    for number, word in enumerate(words[:-1]):
        trie.insert([*map(tokens.index, word), gap], number, lm.score(start, number)[1])
    trie.smear(fl.SmearingMode.MAX)

    def configured(**settings: Any) -> Search:
        fixed = {"sil_score": 0, "log_add": False, "criterion_type": fl.CriterionType.CTC}
        options = fl.LexiconDecoderOptions(**settings, **fixed)
        decoder = fl.LexiconDecoder(options, trie, lm, gap, 0, unknown, [], False)

        def search(scores: np.ndarray) -> str:
            decoder.decode_begin()
            decoder.decode_step(scores.ctypes.data, *scores.shape)
            decoder.decode_end()
            return " ".join(words[n] for n in decoder.get_best_hypothesis().words if n >= 0)

        return search

    return configured


def load_posteriors(work: Path) -> dict[str, np.ndarray]:
    return {path.stem: np.load(path) for path in sorted(work.glob("posteriors/*.npy"))}


def timed(search: Search, posteriors: dict[str, np.ndarray]) -> tuple[float, dict[str, str]]:
    times = []
    for _ in range(2):
        started = time.process_time()
        texts = {name: search(scores) for name, scores in posteriors.items()}
        times.append(time.process_time() - started)
    return min(times), texts


def serve_peer(work: Path, peer: str, lm: str) -> None:
    """In the peers' environment: a line of JSON for each setting."""
    tokens, posteriors = json.loads((work / "tokens.json").read_text()), load_posteriors(work)
    configured = (pyctcdecode if peer == "pyctcdecode" else flashlight)(tokens, work / f"{lm}.arpa")
    for beams in BEAMS[peer, lm]:
        print(json.dumps(timed(configured(**WEIGHTS[peer], **beams), posteriors)))


def results(work: Path, peers: str | None) -> Iterator[tuple[str, str, dict, float, dict]]:
    """The system, its LM, its settings, its time and its transcripts."""
    from wfst_asr import Decoder, Graph, Model, SearchOptions, build_graph, load_lm, read_corpus

    model = Model.load(MODEL)
    (work / "posteriors").mkdir(parents=True, exist_ok=True)
    for utterance in read_corpus([DATA / "librispeech/dev"]).utterances:
        if not (path := work / f"posteriors/{utterance.id}.npy").exists():
            np.save(path, model.pipeline(utterance.read(model.pipeline.sample_rate)))
    for name, packed in (("small", SMALL), ("large", LARGE)):
        if not (work / f"{name}.arpa").exists():
            with lzma.open(packed) as source, (work / f"{name}.arpa").open("wb") as target:
                shutil.copyfileobj(source, target)
    if not (work / "small.graph").exists():
        build_graph(work / "small.arpa", model).save(work / "small.graph")
    tokens = [name.lower() for name in model.phones.names[:-1]]
    tokens[model.phones.silence] = "<pad>"
    (work / "tokens.json").write_text(json.dumps(tokens))
    posteriors, graph = load_posteriors(work), Graph.load(work / "small.graph")
    large, letters = load_lm(work / "large.arpa"), [t * (len(t) == 1) for t in tokens]

    def greedy(scores: np.ndarray) -> str:
        return "".join(letters[n] for n, _ in groupby(scores.argmax(1).tolist())).replace("|", " ")

    def ours(settings: dict, rescored: bool) -> Search:
        decoder = Decoder(graph, SearchOptions(acoustic_scale=model.acoustic_scale, **settings))
        scorer = model.emissions.scorer.select(graph.fst.pdfs)

        def search(scores: np.ndarray) -> str:
            lattice = decoder.run(scores, scorer)
            return (lattice.rescore(large) if rescored else lattice).best_path().text

        return search

    yield "Greedy", "none", {}, *timed(greedy, posteriors)
    for rescored, lm in enumerate(OURS):
        for settings in OURS[lm]:
            yield "wfst-asr", lm, settings, *timed(ours(settings, bool(rescored)), posteriors)
    for (peer, lm), beams in BEAMS.items() if peers else ():
        command = [str(peers), __file__, str(work), "--serve", peer, lm]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(done.stderr)
        for settings, line in zip(beams, done.stdout.splitlines(), strict=True):
            yield peer, lm, settings, *json.loads(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("--peers", metavar="PYTHON", help="one that has the peers installed")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve_peer(options.work, *options.serve)
    from wfst_asr import read_corpus, score

    corpus = read_corpus([DATA / "librispeech/dev"], transcripts=True)
    reference = {utterance.id: utterance.text for utterance in corpus.utterances}
    words = sum(len(text.split()) for text in reference.values())
    heading(f"CTC on dev ({machine()})", "Decoder", "LM", "Beams", "Errors", "WER", "CPU time")
    for system, lm, settings, seconds, texts in results(options.work, options.peers):
        beams = ", ".join(f"{name} {value}" for name, value in settings.items()) or "default"
        wer = score(reference, texts).wer
        row(system, lm, beams, round(wer * words), f"{100 * wer:.2f}%", f"{seconds:.3f} s")


if __name__ == "__main__":
    main()
