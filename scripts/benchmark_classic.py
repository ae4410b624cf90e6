"""The classic models on spoken digits, clean and in narrow-band noise. Prints Markdown tables."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from measuring import DATA, DIGITS, LEXICON, heading, machine, row

from wfst_asr import Decoder, Lexicon, Model, SearchOptions, build_graph, read_corpus, train_model
from wfst_asr.acoustic.weighting import weight_streams
from wfst_asr.data.utterance import Utterance

SYSTEMS: dict[str, dict[str, Any]] = {
    "--recipe tri": {"recipe": "tri"},
    "--emissions discrete": {"emissions": "discrete"},
    "--emissions tied": {"emissions": "tied"},
    "--streams types": {"streams": "types"},
    "--streams bands": {"streams": "bands"},
    "--bands 4": {"bands": 4},
}
RATE = 8000
NOISE_CENTERS, NOISE_WIDTH = (250, 500, 900, 1400, 2000, 2700, 3400), 100
NOISE_RATIOS = (10, 0, -10)  # of speech to noise, in decibels


def with_noise(samples: np.ndarray, center: float, ratio: float, seed: int) -> np.ndarray:
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=len(samples)))
    spectrum[abs(np.fft.rfftfreq(len(samples), 1 / RATE) - center) > NOISE_WIDTH / 2] = 0
    noise = np.fft.irfft(spectrum, len(samples))
    return samples + noise * samples.std() / noise.std() / 10 ** (ratio / 20)


def errors(
    model: Model, grammar: Path, spoken: Sequence[Utterance], sounds: Sequence[np.ndarray]
) -> float:
    """The percentage of digits that are misheard. Features are normalised by speaker."""
    graph, pipeline = build_graph(grammar, model), model.pipeline
    decoder = Decoder(graph, SearchOptions(acoustic_scale=model.acoustic_scale))
    scorer, wrong = model.emissions.scorer.select(graph.fst.pdfs), 0
    for speaker in {each.speaker for each in spoken}:
        own = [n for n, each in enumerate(spoken) if each.speaker == speaker]
        cepstra = [pipeline.cepstra(sounds[n]) for n in own]
        statistics = sum(map(pipeline.statistics, cepstra))
        for n, each in zip(own, cepstra, strict=True):
            lattice = decoder.run(pipeline.features(each, statistics), scorer)
            wrong += lattice.best_path().text != spoken[n].text.strip().lower()
    return 100 * wrong / len(spoken)


def scoring_speed(model: Model, sounds: Sequence[np.ndarray]) -> float:
    """Seconds of speech for which every pdf is scored, in a second of CPU time."""
    features, started = model.pipeline(np.concatenate(sounds)), time.process_time()
    for start in range(0, len(features), 64):
        model.emissions.scorer(features[start : start + 64])
    return len(features) * model.pipeline.frame_shift / (time.process_time() - started)


def without_band(model: Model, center: float) -> Model:
    """With no weight on the bands that the noise reaches."""
    bands = (map(float, name.split()[0].split("-")) for name in model.emissions.names)
    reach = NOISE_WIDTH / 2
    return weight_streams(model, [not a - reach < center < b + reach for a, b in bands])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--held-out", action="store_true", help="test on takes 5 to 9 of train, to choose settings"
    )
    train, test = (read_corpus(DATA / "digits" / n, transcripts=True) for n in ("train", "test"))
    spoken = test.utterances
    if parser.parse_args().held_out:
        spoken = [each for each in train.utterances if int(each.id.split("_")[-1]) < 10]
        train = replace(train, utterances=[u for u in train.utterances if u not in spoken])
    lexicon = Lexicon(entry for entry in Lexicon.read(LEXICON).entries if entry.word in DIGITS)
    sounds, models = [each.read(RATE) for each in spoken], {}
    with tempfile.TemporaryDirectory() as folder:
        grammar = Path(folder, "digit.txt")
        grammar.write_text("".join(f"0 1 {digit}\n" for digit in DIGITS) + "1\n")
        columns = "Errors", "Training, CPU", "Scoring, times real time"
        heading(f"{len(spoken)} digits; {machine()}", "`train`", *columns)
        for flags, options in SYSTEMS.items():
            started = time.process_time()
            models[flags] = model = train_model(train, lexicon, jobs=1, **options)
            seconds, wrong = time.process_time() - started, errors(model, grammar, spoken, sounds)
            speed = scoring_speed(model, sounds)
            row(f"`{flags}`", f"{wrong:.1f}%", f"{seconds:.1f} s", f"{speed:,.0f}")

        full, two, four = models["--recipe tri"], models["--streams bands"], models["--bands 4"]
        columns = "Full band", "2 bands", "4 bands", "4 bands, told where the noise is"
        heading(f"Errors under noise {NOISE_WIDTH} Hz wide", "SNR", "Noise at", *columns)
        for ratio in NOISE_RATIOS:
            table = []
            for center in NOISE_CENTERS:
                noisy = [with_noise(each, center, ratio, n) for n, each in enumerate(sounds)]
                rivals = full, two, four, without_band(four, center)
                table.append([errors(model, grammar, spoken, noisy) for model in rivals])
                row(f"{ratio} dB", f"{center} Hz", *(f"{each:.1f}%" for each in table[-1]))
            row(f"{ratio} dB", "Mean", *(f"{each:.1f}%" for each in np.mean(table, axis=0)))


if __name__ == "__main__":
    main()
