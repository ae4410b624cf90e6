"""The scale, word penalty and calibration that suit some lattices, found without decoding again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

import numpy as np

from wfst_asr.acoustic.calibration import Calibration
from wfst_asr.acoustic.model import Model
from wfst_asr.errors import StrPath
from wfst_asr.lattice import confidence
from wfst_asr.lattice.consensus import votes_on_best_path
from wfst_asr.lattice.lattice import Lattice
from wfst_asr.lattice.reference import Reference, matched_references
from wfst_asr.progress import progress

Tunable = TypeVar("Tunable", Model, Lattice)

_SCALE_STEP = 2 ** (1 / 10)
_PENALTY_STEP = 0.5
_RADIUS = 6, 3  # steps of the scale and of the penalty that are tried around the best so far
_MAX_ROUNDS = 12
_FEWEST_EXAMPLES = 20  # of right words and of wrong ones, for a calibration


@dataclass(frozen=True)
class Tuning:
    """The best settings. Its figures come from the data that it was fitted to."""

    acoustic_scale: float
    word_penalty: float
    calibration: Calibration
    wer: float
    wer_before: float
    cross_entropy: float | None
    """Normalised. None if there were too few right or wrong words, and the calibration was kept."""

    def apply(self, target: Tunable) -> Tunable:
        """A model or a lattice with these settings as its own."""
        return replace(
            target,
            acoustic_scale=self.acoustic_scale,
            word_penalty=self.word_penalty,
            calibration=self.calibration,
        )


def _errors(
    lattice: Lattice, reference: Reference, settings: list[tuple[float, float]]
) -> list[int]:
    known: dict[bytes, int] = {}
    labels, names, errors = lattice.arcs["word"], lattice.symbols.words, []
    for setting in settings:
        words = labels[lattice.best_arcs(lattice.costs(*setting))]
        if (key := words.tobytes()) not in known:
            known[key] = reference.errors(names[word] for word in words.tolist() if word)
        errors.append(known[key])
    return errors


def tune(lattices: Mapping[str, Lattice], reference: StrPath | Mapping[str, str]) -> Tuning:
    """Search a grid that starts at the lattices' settings and moves with the fewest errors."""
    references = {k: Reference(text) for k, text in matched_references(lattices, reference).items()}
    first = lattices[next(iter(references))]

    def setting(point: tuple[int, int]) -> tuple[float, float]:
        scale = first.acoustic_scale * _SCALE_STEP ** point[0]
        scale = min(max(float(f"{scale:.3g}"), 1e-6), 1e6) if point[0] else first.acoustic_scale
        return scale, first.word_penalty + _PENALTY_STEP * point[1]

    errors: dict[tuple[int, int], int] = {}
    best = 0, 0
    for _ in range(_MAX_ROUNDS):
        scales, penalties = (range(at - r, at + r + 1) for at, r in zip(best, _RADIUS, strict=True))
        points = [point for point in product(scales, penalties) if point not in errors]
        if not points:
            break
        settings, names = (
            list(map(setting, points)),
            progress(references, "tuning", len(references)),
        )
        counts = np.sum([_errors(lattices[n], references[n], settings) for n in names], axis=0)
        errors.update(zip(points, counts.tolist(), strict=True))
        best = min(errors, key=lambda point: (errors[point], abs(point[0]) + abs(point[1])))

    examples, marks = [], []
    for name, truth in references.items():
        lattice = lattices[name].weighted(*setting(best))
        words = lattice.best_path().words
        examples.append(confidence.best_path_evidence(votes_on_best_path(lattice), words))
        marks += truth.marks([word.text for word in words])
    rows = np.concatenate(examples)[np.array([mark is not None for mark in marks], bool)]
    right = np.array([mark for mark in marks if mark is not None], bool)
    calibration, entropy = first.calibration, None
    if min(right.sum(), (~right).sum()) >= _FEWEST_EXAMPLES:
        calibration = confidence.fit_calibration(rows, right)
        values = confidence.confidences(rows, calibration)
        entropy = confidence.normalised_cross_entropy(values, right)
    total = max(sum(len(truth.tokens) for truth in references.values()), 1)
    return Tuning(*setting(best), calibration, errors[best] / total, errors[0, 0] / total, entropy)
