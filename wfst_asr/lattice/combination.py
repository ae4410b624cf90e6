"""Several systems' results for one utterance, merged into one confusion network."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from wfst_asr._kernels.paths import heaviest_chain
from wfst_asr.data.words import fold
from wfst_asr.errors import LimitError, OptionError
from wfst_asr.lattice.confusion import NO_WORD, ConfusionNetwork, Slot
from wfst_asr.lattice.hypothesis import Hypothesis
from wfst_asr.lattice.lattice import Lattice

MAX_PAIRS = 5_000_000  # of slots that are near each other in time
_REACH = 0.2  # seconds between slots that may still be merged
_OVERLAP_BONUS = 0.2
# In a vote, a word counts for 0.5 to 1 by its confidence, and a system's silence for this much.
_SILENT_VOTE = 0.75


@dataclass
class _Place:
    start: float
    end: float
    votes: dict[str, float]
    """For words alone."""
    present: float
    """The weight of the systems that put a word here at all."""

    def gain(self, other: "_Place", weight: float, other_weight: float) -> float:
        """How many fewer disagreements are expected if the two are one place."""
        same = sum(vote * other.votes.get(word, 0) for word, vote in self.votes.items())
        overlap = min(self.end, other.end) - max(self.start, other.start)
        extent = max(self.end, other.end) - min(self.start, other.start)
        both = self.present * other.present * (1 + _OVERLAP_BONUS * overlap / (extent or 1))
        return (same + both) / (weight * other_weight)

    def merged(self, other: "_Place") -> "_Place":
        votes = {w: self.votes.get(w, 0) + other.votes.get(w, 0) for w in self.votes | other.votes}
        best = max(votes, key=votes.__getitem__)
        timer = max(self, other, key=lambda place: place.votes.get(best, 0))
        return _Place(timer.start, timer.end, votes, self.present + other.present)


def _merge(ours: list[_Place], theirs: list[_Place], weights: tuple[float, float]) -> list[_Place]:
    ends = np.maximum.accumulate([place.end for place in theirs])
    starts = np.minimum.accumulate([place.start for place in reversed(theirs)])[::-1]
    lows = np.searchsorted(ends, [place.start - _REACH for place in ours]).tolist()
    highs = np.searchsorted(starts, [place.end + _REACH for place in ours], "right").tolist()
    if sum(highs) - sum(lows) > MAX_PAIRS:
        raise LimitError(f"over {MAX_PAIRS:,} pairs of words overlap in time; check their times")
    cells = [(i, j) for i in range(len(ours)) for j in reversed(range(lows[i], highs[i]))]
    gains = np.array([ours[i].gain(theirs[j], *weights) for i, j in cells], float)
    chain = heaviest_chain(np.array([j for _, j in cells], np.int32), gains, len(theirs))
    places, row, column = [], 0, 0
    for i, j in [*(cells[number] for number in chain), (len(ours), len(theirs))]:
        places += sorted(ours[row:i] + theirs[column:j], key=lambda place: place.start)
        if i < len(ours):
            places.append(ours[i].merged(theirs[j]))
        row, column = i + 1, j + 1
    return places


def check_weights(weights: Iterable[float] | None, count: int) -> list[float]:
    given = [1.0] * count if weights is None else list(map(float, weights))
    if not count or len(given) != count or not all(0 < weight < math.inf for weight in given):
        raise OptionError(f"{count} systems need {count} weights above 0, not {given}")
    return [weight / sum(given) for weight in given]


def combine(
    systems: Sequence[Lattice | ConfusionNetwork | Hypothesis],
    weights: Iterable[float] | None = None,
) -> ConfusionNetwork:
    """Average the posteriors of lattices or networks, or let hypotheses vote by confidence.

    Words match in any letter case. ``best_path()`` of the result is the joint transcript.
    """
    voting = [isinstance(system, Hypothesis) for system in systems]
    if any(voting) and not all(voting):
        raise OptionError("hypotheses can be combined only with hypotheses; take each best_path()")
    places: list[_Place] = []
    spellings: dict[str, str] = {}
    total = 0.0
    for system, weight in zip(systems, check_weights(weights, len(systems)), strict=True):
        added = []
        for start, end, posteriors in _slots(system):
            votes: dict[str, float] = {}
            for word, posterior in posteriors.items():
                if word != NO_WORD:
                    key = spellings.setdefault(fold(word), word)
                    votes[key] = votes.get(key, 0) + weight * posterior
            if votes:
                present = weight if voting[0] else sum(votes.values())
                added.append(_Place(start, end, votes, present))
        places = _merge(places, added, (total, weight)) if places and added else places + added
        total += weight

    slots = []
    for place in places:
        silent = (1 - place.present) * (_SILENT_VOTE if voting[0] else 1)
        votes = place.votes | ({NO_WORD: silent} if silent > 1e-9 else {})
        slots.append(Slot(place.start, place.end, dict(sorted(votes.items(), key=lambda v: -v[1]))))
    return ConfusionNetwork(tuple(slots), any(system.complete for system in systems))


def _slots(system: Lattice | ConfusionNetwork | Hypothesis) -> Iterable[Slot]:
    if isinstance(system, Hypothesis):
        return (
            Slot(start, end, {word: 1.0 if confidence is None else (1 + confidence) / 2})
            for word, start, end, confidence in system.words
        )
    return system.confusion_network() if isinstance(system, Lattice) else system
