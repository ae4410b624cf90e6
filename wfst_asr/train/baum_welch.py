"""Baum-Welch statistics: every likely path through a transcript counts, by its probability."""

import numpy as np

from wfst_asr._kernels.paths import distances
from wfst_asr.acoustic.gmm import Occupancy
from wfst_asr.acoustic.model import Model
from wfst_asr.lattice.determinize import RawLattice
from wfst_asr.search.forced import ALIGNMENT_SCALE
from wfst_asr.train.alignment import search_transcript
from wfst_asr.train.shard import ShardView
from wfst_asr.train.statistics import Statistics, trainable

_BEAM = 10.0  # paths this much less likely than the best, in natural logs, are left out


def add_all_paths(
    statistics: Statistics, model: Model, features: np.ndarray, raw: RawLattice
) -> None:
    """Forward-backward over the search's links. Unscaled, self-loops have their true weight."""
    links, size = raw.links, raw.links["target"][-1] + 1
    sources, targets = links["source"], links["target"]
    costs = links["acoustic_cost"] + links["graph_cost"].astype(np.float64) / ALIGNMENT_SCALE
    before, after = distances(sources, targets, costs, size, True)
    emitting = links["transition"] != 0
    frames = distances(sources, targets, emitting.astype(np.float64), size, False)[0]
    shares = np.exp(after[0] - before[sources] - costs - after[targets])[emitting]
    steps = links["transition"][emitting]
    pdfs = model.transitions.table["pdf"][abs(steps)]
    pairs, places = Occupancy.of_pairs(frames[sources[emitting]], pdfs)
    occupancy = pairs.weighted(np.bincount(places, shares))
    trainable(model).scorer.accumulate(features, occupancy, statistics.gaussians)
    statistics.departures += np.bincount(abs(steps), shares * (steps > 0), len(model.transitions))
    statistics.durations += np.bincount(abs(steps), shares, len(model.transitions))
    statistics.log_likelihood -= after[0]
    statistics.utterances += 1


def gather_all_paths(view: ShardView) -> Statistics:
    statistics = Statistics.empty(view.model)
    for utterance in view.utterances:
        graph, features = view.graph(utterance), view.features(utterance)
        if raw := search_transcript(view.model, graph, features, _BEAM * ALIGNMENT_SCALE):
            add_all_paths(statistics, view.model, features, raw)
    return statistics
