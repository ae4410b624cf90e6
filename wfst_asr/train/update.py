"""New parameters from statistics."""

import heapq

import numpy as np

from wfst_asr.acoustic.codebooks import Discrete, TiedMixtures, codebook_of
from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.hmm import Transitions
from wfst_asr.acoustic.phones import base_of
from wfst_asr.arrays import offsets_of, row_numbers, unique_rows

_MIN_FRAMES = 8.0  # a Gaussian with fewer is removed, unless it is its pdf's last
_FRAMES_PER_GAUSSIAN = 20.0  # a pdf is not split beyond this
_OCCUPANCY_POWER = 0.25  # a pdf's share of the Gaussians grows as this power of its frames
_SPLIT_DISTANCE = 0.2  # between a Gaussian and each of its halves, in standard deviations
_VARIANCE_FLOOR = 0.01  # as a fraction of the variance of all speech
_PDF_PRIOR = 3.0  # frames' worth of pull on a pdf's variance, towards that of all speech
_GAUSSIAN_PRIOR = 10.0  # and on a Gaussian's, towards its pdf's
_CODEWORD_PRIOR = 20.0  # on a pdf's codewords, towards its phone state's; on those, to all alike
_TRANSITION_PRIOR = 5.0
_TRANSITION_FLOOR = 0.01


def broad_gmms(num_pdfs: int, mean: np.ndarray, variance: np.ndarray) -> Gmms:
    """Every pdf as one Gaussian over all of speech: the flat start."""
    return Gmms(
        np.arange(num_pdfs + 1, dtype=np.int32),
        np.ones(num_pdfs, np.float32),
        np.tile(mean.astype(np.float32), (num_pdfs, 1)),
        np.tile(variance.astype(np.float32), (num_pdfs, 1)),
    )


def _smoothed(sums: np.ndarray, variance: np.ndarray, prior: float) -> tuple[np.ndarray, ...]:
    size, counts = sums.shape[1] // 2, sums[:, -1:]
    means = sums[:, :size] / np.maximum(counts, 1e-10)
    scatter = np.maximum(sums[:, size:-1] - counts * means**2, 0)
    return means, (scatter + prior * variance) / (counts + prior)


def update_gmms(gmms: Gmms, sums: np.ndarray) -> tuple[Gmms, np.ndarray]:
    """The re-estimated Gaussians, and each pdf's frames. A pdf with none becomes broad."""
    starts, pdfs = gmms.offsets[:-1], row_numbers(gmms.offsets)
    pooled = np.add.reduceat(sums, starts)
    mean, variance = _smoothed(pooled.sum(axis=0, keepdims=True), np.array(1.0), 1e-3)
    pdf_variances = _smoothed(pooled, variance, _PDF_PRIOR)[1]

    counts = sums[:, -1]
    kept = counts >= _MIN_FRAMES
    kept[np.lexsort((-counts, pdfs))[starts]] = True
    pdfs, counts = pdfs[kept], np.maximum(counts[kept], 1e-10)
    means, variances = _smoothed(sums[kept], pdf_variances[pdfs], _GAUSSIAN_PRIOR)
    means[pooled[pdfs, -1] == 0] = mean
    result = Gmms(
        offsets_of(np.bincount(pdfs)),
        (counts / np.bincount(pdfs, counts)[pdfs]).astype(np.float32),
        means.astype(np.float32),
        np.maximum(variances, _VARIANCE_FLOOR * variance).astype(np.float32),
    )
    return result, pooled[:, -1]


def _allocate(occupancies: np.ndarray, total: int) -> np.ndarray:
    """How many of ``total`` Gaussians each pdf deserves."""
    claims, limits = (occupancies**_OCCUPANCY_POWER).tolist(), occupancies / _FRAMES_PER_GAUSSIAN
    sizes = [1] * len(claims)
    queue = [(-claim, pdf) for pdf, claim in enumerate(claims) if limits[pdf] >= 2]
    heapq.heapify(queue)
    for _ in range(total - len(sizes)):
        if not queue:
            break
        _, pdf = heapq.heappop(queue)
        sizes[pdf] += 1
        if sizes[pdf] + 1 <= limits[pdf]:
            heapq.heappush(queue, (-claims[pdf] / sizes[pdf], pdf))
    return np.array(sizes)


def split_gaussians(gmms: Gmms, occupancies: np.ndarray, total: int, seed: int) -> Gmms:
    """Grow towards ``total`` Gaussians, by splitting each pdf's heaviest in two."""
    pdfs = row_numbers(gmms.offsets)
    ranks = np.empty(len(pdfs), np.int64)
    ranks[np.lexsort((-gmms.weights, pdfs))] = np.arange(len(pdfs)) - gmms.offsets[pdfs]
    is_split = ranks < (_allocate(occupancies, total) - np.diff(gmms.offsets))[pdfs]
    parents = np.repeat(np.arange(len(pdfs)), 1 + is_split)
    means, variances, halves = gmms.means[parents], gmms.variances[parents], is_split[parents]
    directions = np.random.default_rng(seed).choice([-1, 1], (is_split.sum(), gmms.dimension))
    signs = np.stack([directions, -directions], axis=1).reshape(-1, gmms.dimension)
    means[halves] += _SPLIT_DISTANCE * signs * np.sqrt(variances[halves])
    weights = (gmms.weights[parents] / (1 + halves)).astype(np.float32)
    return Gmms(offsets_of(np.bincount(pdfs[parents])), weights, means, variances)


def update_codebook(codebook: Gmms, sums: np.ndarray) -> Gmms:
    """The Gaussians of tied mixtures. One with no frames stays where it was."""
    variance = _smoothed(sums.sum(axis=0, keepdims=True), np.array(1.0), 1e-3)[1]
    counts = sums[:, -1:]
    typical = (counts * _smoothed(sums, variance, 1e-3)[1]).sum(axis=0) / counts.sum()
    means, variances = _smoothed(sums, typical, _GAUSSIAN_PRIOR)
    means = np.where(counts > 1e-3, means, codebook.means)
    return codebook_of(means, np.maximum(variances, _VARIANCE_FLOOR * variance))


def phone_states_of(transitions: Transitions, num_pdfs: int) -> np.ndarray:
    """For each pdf, a number that it shares with the other contexts of its phone's state."""
    rows, states = transitions.table[1:], np.zeros(num_pdfs, np.int32)
    states[rows["pdf"]] = unique_rows(np.column_stack([base_of(rows["phone"]), rows["state"]]))[1]
    return states


def update_shared(
    old: Discrete | TiedMixtures, sums: np.ndarray, parents: np.ndarray
) -> Discrete | TiedMixtures:
    """A pdf has too few frames for so many codewords, so it leans on those with its parent."""

    def shares(counts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        return (counts + _CODEWORD_PRIOR * prior) / (counts.sum(axis=0) + _CODEWORD_PRIOR)

    counts, pooled = sums[:, : old.num_pdfs], np.zeros((len(sums), parents.max() + 1))
    np.add.at(pooled.T, parents, counts.T)
    probabilities = shares(counts, shares(pooled, 1 / len(sums))[:, parents]).astype(np.float32)
    if isinstance(old, Discrete):
        return Discrete(old.codebook, probabilities)
    return TiedMixtures(update_codebook(old.codebook, sums[:, old.num_pdfs :]), probabilities)


def update_transitions(
    transitions: Transitions, departures: np.ndarray, durations: np.ndarray
) -> Transitions:
    """States that share a pdf share their transition probabilities, whatever their phone's mark."""
    table = transitions.table.copy()
    rows, departures, durations = table[1:], departures[1:], durations[1:]
    _, states = unique_rows(np.column_stack([rows["pdf"], rows["state"]]))
    ways, way = unique_rows(np.column_stack([states, rows["next_state"]]))

    def total(groups: np.ndarray, counts: np.ndarray, old: np.ndarray) -> np.ndarray:
        counts = np.bincount(groups, counts)
        counts += _TRANSITION_PRIOR * np.bincount(groups, old) / np.bincount(groups)
        return counts

    floor = _TRANSITION_FLOOR * (np.bincount(states, durations) + _TRANSITION_PRIOR)
    loops = np.maximum(total(states, durations - departures, rows["loop_probability"]), floor)
    exits = np.maximum(total(way, departures, rows["probability"]), floor[ways[:, 0]])
    frames = (loops + np.bincount(ways[:, 0], exits))[states]
    rows["probability"], rows["loop_probability"] = exits[way] / frames, loops[states] / frames
    return Transitions(table)
