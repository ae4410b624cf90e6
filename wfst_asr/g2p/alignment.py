"""Cutting a lexicon into graphones, by expectation-maximisation (Bisani and Ney, 2008)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr._kernels.graphone_lattice import GraphoneLattice
from wfst_asr.arrays import offsets_of
from wfst_asr.lm.text import BEGIN, END, MARKERS

MAX_LETTERS = 2
MAX_PHONES = 12
_PASSES = 8
_NEGLIGIBLE_COUNT = 1e-3
# The few entries with the most phones to a letter are abbreviations, which would mislead.
_REGULAR_SHARE = 0.99


class Graphone(NamedTuple):
    """Letters, and the phones, if any, that they stand for."""

    letters: str
    phones: tuple[int, ...]


def _lattice(entries: Sequence[Graphone]) -> GraphoneLattice:
    letters = np.frombuffer("".join(entry.letters for entry in entries).encode("utf-32-le"), "<i4")
    phones = np.array([phone for entry in entries for phone in entry.phones], np.int32)
    heights, widths = np.array([(len(letters), len(phones)) for letters, phones in entries]).T
    reach = max(2, int(np.quantile(-(-widths // heights), _REGULAR_SHARE, method="higher")))
    shapes = np.array([(MAX_LETTERS, 1), *((1, count) for count in range(reach + 1))], np.int32)
    priors = np.where((shapes == 1).all(axis=1), 1, 0.1)
    return GraphoneLattice(letters, offsets_of(heights), phones, offsets_of(widths), shapes, priors)


def align(entries: Sequence[Graphone]) -> tuple[list[Graphone], np.ndarray]:
    """The graphones, sorted, and the entries as a text whose words they are, after MARKERS.

    An entry has at most MAX_PHONES phones for each letter.
    """
    lattice = _lattice(entries)
    counts = first_counts = lattice.expect()
    values, offsets = lattice.table()
    starts = offsets[:-1] + 1
    heights = values[starts - 1]
    widths = offsets[1:] - starts - heights
    # A factor for each letter is the same on all paths, and keeps long words from underflow.
    scale = len(np.unique(values[starts]))
    for _ in range(_PASSES):
        shares = np.where(counts > _NEGLIGIBLE_COUNT, counts / counts.sum(), 0)
        # Fewer and longer graphones would always win, so each pays once for each of its letters.
        lattice.set_weights((shares * scale) ** heights)
        counts = lattice.expect()
    paths = lattice.best_paths()

    used = np.unique(paths)[1:]
    # Each letter needs a sound of its own, even if it was seen only in a pair, or silent.
    sounds = np.flatnonzero((heights == 1) & (widths > 0) & (first_counts > 0))
    sounds = sounds[np.lexsort((-first_counts[sounds], ~np.isin(sounds, used)))]
    used = np.union1d(used, sounds[np.unique(values[starts[sounds]], return_index=True)[1]])
    found = {}
    for number in used.tolist():
        height, *fields = values[offsets[number] : offsets[number + 1]].tolist()
        found[Graphone("".join(map(chr, fields[:height])), tuple(fields[height:]))] = number
    graphones = sorted(found)
    tokens = np.full(len(counts) + 1, END, np.int32)
    tokens[[found[graphone] for graphone in graphones]] = len(MARKERS) + np.arange(len(graphones))
    return graphones, np.insert(tokens[paths], np.flatnonzero(np.roll(paths, 1) < 0), BEGIN)
