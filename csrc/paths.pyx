"""Dynamic programming over acyclic graphs whose arcs are sorted by source.

States are numbered in topological order. Paths run from state 0 to the last state.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

import numpy as np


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
