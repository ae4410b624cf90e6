"""The two kernels, against enumeration."""

import math
import random
from collections import Counter

import numpy as np
import pytest

from wfst_asr import G2p, Lexicon, NgramModel
from wfst_asr._kernels.graphone_lattice import GraphoneLattice
from wfst_asr.arrays import offsets_of
from wfst_asr.lm.text import MARKERS

SHAPES = [(1, 0), (1, 1), (1, 2), (2, 1)]


def cuts(letters, phones):
    if not letters and not phones:
        yield []
    for down, across in SHAPES:
        if down <= len(letters) and across <= len(phones):
            for rest in cuts(letters[down:], phones[across:]):
                yield [(down, *letters[:down], *phones[:across]), *rest]


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_best_paths_are_those_of_all_cuts(seed):
    rng = random.Random(seed)
    sides = [[rng.choices(range(3), k=rng.randint(1, 4)) for _ in range(12)] for _ in "lp"]
    arrays = [
        array
        for side in sides
        for array in (np.concatenate(side, dtype="i4"), offsets_of(list(map(len, side))))
    ]
    lattice = GraphoneLattice(*arrays, np.array(SHAPES, "i4"), np.ones(len(SHAPES)))
    lattice.expect()
    values, offsets = lattice.table()
    names = [tuple(row.tolist()) for row in np.split(values, offsets[1:-1])]
    weights = {name: rng.uniform(0.1, 1) for name in names}
    lattice.set_weights(np.array(list(weights.values())))

    counts, best = Counter(), []
    for entry in zip(*sides, strict=True):
        paths = [(math.prod(weights[name] for name in path), path) for path in cuts(*entry)]
        total = sum(weight for weight, _ in paths)
        for weight, path in paths:
            for name in path:
                counts[name] += weight / total
        best += [max(paths)[0]] if paths else []
    assert lattice.expect() == pytest.approx([counts[name] for name in names])
    found = lattice.best_paths()
    found = np.split(found, np.flatnonzero(found < 0) + 1)[:-1]
    assert [math.prod(weights[names[i]] for i in path[:-1]) for path in found] == pytest.approx(
        best
    )


@pytest.mark.parametrize("seed", range(5))
def test_guesses_are_the_best_sums_over_all_graphone_sequences(seed):
    rng = random.Random(seed)

    def draw(symbols, most):
        return rng.choices(symbols, k=rng.randint(1, most))

    g2p = G2p.train(
        Lexicon.from_dict({"".join(draw("abc", 5)): " ".join(draw("XY", 3)) for _ in range(40)})
    )
    lm = NgramModel([*MARKERS, *map(str, range(len(g2p.graphones)))], g2p.nodes, "")
    masses = Counter()

    def extend(letters, tokens, said):
        if not letters and said:
            masses[tuple(g2p.phones[phone] for phone in said[::-1])] += math.exp(-lm.cost(tokens))
        for number, graphone in enumerate(g2p.graphones):
            if letters.startswith(graphone.letters):
                rest = letters[len(graphone.letters) :]
                extend(rest, [*tokens, str(number)], said + graphone.phones)

    word = "".join(rng.choices("abc", k=3))
    extend(word[::-1], [], ())
    guesses, top = g2p.guess(word, 3), max(masses.values())
    expected = [math.log(top / mass) for _, mass in masses.most_common(3)]
    assert [guess.cost for guess in guesses] == pytest.approx(expected, abs=0.01)
    assert [math.log(top / masses[g.phones]) for g in guesses] == pytest.approx(expected, abs=0.01)
