"""Dynamic programming over acyclic graphs whose arcs are sorted by source.

States are numbered in topological order. Paths run from state 0 to the last state.
"""

from libc.math cimport INFINITY, exp, log1p
from libc.stdint cimport int32_t

import numpy as np

include "interrupts.pxi"


def topological_ranks(const int32_t[:] sources, const int32_t[:] targets, Py_ssize_t num_states):
    """Each state's place in such an order, given arcs in any order. None if there is a cycle."""
    cdef int32_t[::1] order = np.empty(num_states, np.int32)
    cdef int32_t[::1] first = np.full(num_states, -1, np.int32)
    cdef int32_t[::1] following = np.empty(sources.shape[0], np.int32)
    cdef int32_t[::1] waiting = np.bincount(targets, minlength=num_states).astype(np.int32)
    cdef Py_ssize_t i, done = 0, size = 0, work = 0
    with nogil:
        for i in range(sources.shape[0]):
            following[i], first[sources[i]] = first[sources[i]], i
        for i in range(num_states):
            if waiting[i] == 0:
                order[size], size = i, size + 1
        while done < size:
            i, done = first[order[done]], done + 1
            while i >= 0:
                count_work(&work, 1)
                waiting[targets[i]] -= 1
                if waiting[targets[i]] == 0:
                    order[size], size = targets[i], size + 1
                i = following[i]
    if size < num_states:
        return None
    ranks = np.empty(size, np.int32)
    ranks[order] = np.arange(size, dtype=np.int32)
    return ranks


def shortest_path(const int32_t[:] sources, const int32_t[:] targets, const double[:] costs):
    """The indices of the arcs on the cheapest path."""
    cdef Py_ssize_t i, state = targets[targets.shape[0] - 1], length = 0
    cdef double[::1] best = np.full(state + 1, INFINITY)
    cdef int32_t[::1] entries = np.full(state + 1, -1, np.int32)
    cdef int32_t[::1] path = np.empty(state, np.int32)
    with nogil:
        best[0] = 0
        for i in range(sources.shape[0]):
            if best[sources[i]] + costs[i] < best[targets[i]]:
                best[targets[i]], entries[targets[i]] = best[sources[i]] + costs[i], i
        while entries[state] >= 0:
            path[length] = entries[state]
            state, length = sources[entries[state]], length + 1
    return np.asarray(path)[:length][::-1]


cdef inline double either(double one, double other, bint summed) noexcept nogil:
    cdef double least = min(one, other), gap = max(one, other) - least
    return least - log1p(exp(-gap)) if summed and gap < 30 else least


def distances(
    const int32_t[:] sources,
    const int32_t[:] targets,
    const double[:] costs,
    Py_ssize_t num_states,
    bint summed,
):
    """Each state's cost from the start and to the end: of the best path, or of all `summed`."""
    cdef Py_ssize_t i, last = num_states - 1, work = 0
    result = np.full((2, last + 1), INFINITY)
    cdef double[::1] before = result[0], after = result[1]
    with nogil:
        before[0] = after[last] = 0
        for i in range(sources.shape[0]):
            count_work(&work, 1)
            before[targets[i]] = either(before[targets[i]], before[sources[i]] + costs[i], summed)
        for i in range(sources.shape[0] - 1, -1, -1):
            count_work(&work, 1)
            after[sources[i]] = either(after[sources[i]], after[targets[i]] + costs[i], summed)
    return result


def closest_path(
    const int32_t[:] sources,
    const int32_t[:] targets,
    const int32_t[:] labels,
    const int32_t[::1] reference,
):
    """(The arcs of a path whose labels are the fewest edits from `reference`, that number).

    Label 0 is no label. Of a state's arcs that do equally well, the first is taken.
    """
    cdef Py_ssize_t i, j, size = reference.shape[0], last = targets[targets.shape[0] - 1]
    # The edits between the best way on from each state and each tail of the reference.
    cdef int32_t[:, ::1] edits = np.full((last + 1, size + 1), 1 << 30, np.int32)
    cdef int32_t[::1] firsts = np.empty(last + 1, np.int32), path = np.empty(last, np.int32)
    cdef Py_ssize_t work = 0
    cdef int32_t* here
    cdef int32_t* there
    cdef int32_t label, state = 0, length = 0
    with nogil:
        for j in range(size + 1):
            edits[last, j] = size - j
        for i in range(sources.shape[0] - 1, -1, -1):
            here, there, label = &edits[sources[i], 0], &edits[targets[i], 0], labels[i]
            firsts[sources[i]] = i
            count_work(&work, 1 + size // 16)
            for j in range(size + 1):
                here[j] = min(here[j], there[j] + (label != 0))
            for j in range(size):
                here[j] = min(here[j], there[j + 1] + (label != reference[j]))
            if i == 0 or sources[i - 1] != sources[i]:
                for j in range(size - 1, -1, -1):
                    here[j] = min(here[j], here[j + 1] + 1)
        i = j = 0
        while state != last:
            if i == sources.shape[0] or sources[i] != state:  # no arc fits, so a word is deleted
                i, j = firsts[state], j + 1
                continue
            here, there, label = &edits[state, 0], &edits[targets[i], 0], labels[i]
            if j < size and here[j] == there[j + 1] + (label != reference[j]):
                j += 1
            elif here[j] != there[j] + (label != 0):
                i += 1
                continue
            path[length], state = i, targets[i]
            i, length = firsts[state], length + 1
    return np.asarray(path)[:length], edits[0, 0]


def heaviest_chain(const int32_t[::1] columns, const double[::1] gains, Py_ssize_t num_columns):
    """The indices of the cells, in rising rows and rising columns, whose gains sum to the most.

    Cells come sorted by row, and within a row by falling column.
    """
    cdef Py_ssize_t i, place, size = columns.shape[0], work = 0
    cdef double[::1] totals = np.zeros(size + 1)  # index `size` is the empty chain
    cdef int32_t[::1] earlier = np.empty(size, np.int32)
    # A Fenwick tree: the end of the best chain within each range of columns.
    cdef int32_t[::1] tree = np.full(num_columns + 1, size, np.int32)
    cdef int32_t best, last = size
    with nogil:
        for i in range(size):
            count_work(&work, 1)
            best, place = size, columns[i]
            while place:
                if totals[tree[place]] > totals[best]:
                    best = tree[place]
                place &= place - 1
            earlier[i], totals[i], place = best, totals[best] + gains[i], columns[i] + 1
            while place <= num_columns:
                if totals[i] > totals[tree[place]]:
                    tree[place] = i
                place += place & -place
            if totals[i] > totals[last]:
                last = i
    chain = []
    while last != size:
        chain.append(last)
        last = earlier[last]
    return chain[::-1]
