"""Small lattices, and their paths by brute force."""

import math
from typing import NamedTuple

import numpy as np

from wfst_asr import Lattice
from wfst_asr._kernels.word_align import RUN, WORD_ARC
from wfst_asr.lattice.assembly import word_symbols

WORDS = ["<eps>", "two", "too", "tool", "either", "oh"]


def make_lattice(rows, frames, words=WORDS, scale=1.0, penalty=0.0):
    """From rows of source, target, word, and acoustic, LM and lexical cost."""
    arcs = np.array([(*row, 0, 0) for row in sorted(rows)], WORD_ARC)
    frames, runs = np.array(frames, np.int32), np.zeros(0, RUN)
    return Lattice(arcs, frames, runs, word_symbols(words), 0.01, scale, "random", True, penalty)


def random_lattice(seed, words=WORDS, size=8):
    """Word sequences may repeat in it. States that no arc orders may be out of order in time."""
    rng = np.random.default_rng(seed)
    pairs = [(rng.integers(max(state - 3, 0), state), state) for state in range(1, size)]
    pairs += [(s, min(s + rng.integers(1, 4), size - 1)) for s in range(size - 1) for _ in "ab"]
    frames = [0] * size
    for source, target in sorted(pairs):
        frames[target] = max(frames[target], frames[source] + rng.integers(0, 6))
    rows = [(*pair, rng.integers(len(words)), *rng.uniform(-0.5, 2, 3)) for pair in pairs]
    return make_lattice(rows, frames, words, rng.uniform(0.2, 1), rng.uniform(-1, 1))


def sentences_lattice(probabilities, frames_per_word=30):
    """A separate path for each sentence, with its probability. They are equally long."""
    words = ["<eps>", *sorted({word for text in probabilities for word in text.split()})]
    length = len(next(iter(probabilities)).split())
    end, rows, frames = 1 + (length - 1) * len(probabilities), [], [0]
    for text, probability in probabilities.items():
        states = [0, *range(len(frames), len(frames) + length - 1), end]
        frames += [frames_per_word * place for place in range(1, length)]
        for place, word in enumerate(text.split()):
            cost = -math.log(probability) * (place == 0)
            rows.append((*states[place : place + 2], words.index(word), cost, 0, 0))
    return make_lattice(rows, [*frames, frames_per_word * length], words)


class Path(NamedTuple):
    cost: float
    text: str
    arcs: tuple
    lm_cost: float


def all_paths(lattice):
    """The cheapest first."""
    rows, names = lattice.arcs.tolist(), lattice.symbols.words

    def onward(state):
        if state == len(lattice.frames) - 1:
            return [()]
        leaving = [i for i, row in enumerate(rows) if row[0] == state]
        return [(i, *rest) for i in leaving for rest in onward(rows[i][1])]

    paths = []
    for arcs in onward(0):
        words = [names[rows[i][2]] for i in arcs if rows[i][2]]
        acoustic, lm, lexical = (sum(rows[i][column] for i in arcs) for column in (3, 4, 5))
        cost = lattice.acoustic_scale * acoustic + lm + lexical + lattice.word_penalty * len(words)
        paths.append(Path(cost, " ".join(words), arcs, lm))
    return sorted(paths)


def sentence_costs(lattice):
    return {path.text: path.cost for path in reversed(all_paths(lattice))}


def path_probabilities(paths):
    weights = np.exp([-path.cost for path in paths])
    return weights / weights.sum()
