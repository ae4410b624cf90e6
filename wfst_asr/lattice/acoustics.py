"""Another acoustic model's costs along a lattice's alignments."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.acoustic.model import Model
from wfst_asr.arrays import offsets_of, ranges, row_numbers
from wfst_asr.data.audio import load_samples
from wfst_asr.errors import MismatchError, OptionError, StrPath
from wfst_asr.lattice.base import AnyLattice

_BLOCK_FRAMES = 256


def rescore_acoustics(lattice: AnyLattice, model: Model, features: np.ndarray) -> AnyLattice:
    lattice.require_alignments("acoustic rescoring")
    if model.fingerprint != lattice.symbols.fingerprint:
        raise MismatchError(f"{model.name} has another tree than the model that made the lattice")
    features, shape = np.asarray(features), (int(lattice.frames[-1]), model.gmms.dimension)
    if features.shape != shape:
        raise MismatchError(f"the lattice needs features of shape {shape}, not {features.shape}")
    if not np.isfinite(features).all():
        raise OptionError("the features hold NaN or infinity")
    if not len(features):
        return lattice

    arcs = lattice.arcs.copy()
    offsets = offsets_of(arcs["num_runs"])
    runs, owners = lattice.runs[ranges(arcs["first_run"], arcs["num_runs"])], row_numbers(offsets)
    elapsed = np.append(0, np.cumsum(runs["frames"]))
    starts = elapsed[:-1] + (lattice.frames[arcs["source"]] - elapsed[offsets[:-1]])[owners]
    pdfs = lattice.symbols.transitions.table["pdf"][runs["transition"]]
    used = np.bincount(pdfs) > 0
    scorer = model.gmms.scorer.select(np.flatnonzero(used))

    # A run's score is the difference of its pdf's running total at its two edges.
    edges = np.concatenate([starts, starts + runs["frames"]])
    columns = np.tile((np.cumsum(used) - 1)[pdfs], 2)
    order = np.argsort(edges)
    ordered, values, totals = edges[order], np.zeros(len(edges)), np.zeros((1, used.sum()))
    for first in range(0, len(features), _BLOCK_FRAMES):
        scores = scorer(features[first : first + _BLOCK_FRAMES])
        totals = totals[-1] + np.cumsum(scores, axis=0, dtype=np.float64)
        inside = order[slice(*np.searchsorted(ordered, [first, first + len(scores)], "right"))]
        values[inside] = totals[edges[inside] - first - 1, columns[inside]]
    before, after = np.split(values, 2)
    arcs["acoustic_cost"] = np.bincount(owners, before - after, len(arcs))
    return replace(lattice, arcs=arcs)


def features_for(
    model: Model,
    audio: StrPath | ArrayLike | None,
    sample_rate: int | None,
    features: np.ndarray | None,
) -> np.ndarray:
    if audio is not None and features is None:
        return model.pipeline(load_samples(audio, sample_rate, model.pipeline.sample_rate))
    if audio is not None or features is None:
        raise OptionError("acoustic rescoring takes either the audio or its features")
    return features
