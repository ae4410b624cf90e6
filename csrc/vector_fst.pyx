"""Finds the states in the body of an OpenFst vector file, which only a scan can do."""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

import numpy as np


def split_states(const uint8_t[::1] body):
    """(offsets, the arcs' bytes, finals). A state is a final cost, an arc count, and its arcs."""
    cdef Py_ssize_t position = 0, state = 0, size = body.shape[0]
    cdef int32_t[::1] offsets = np.zeros(size // 12 + 1, np.int32)
    cdef float[::1] finals = np.empty(size // 12, np.float32)
    cdef uint8_t[::1] arcs = np.empty(size, np.uint8)
    cdef int64_t count
    with nogil:
        while position + 12 <= size:
            memcpy(&finals[state], &body[position], 4)
            memcpy(&count, &body[position + 4], 8)
            if not 0 <= count <= min((size - position - 12) // 16, 0x7FFFFFFF - offsets[state]):
                break
            memcpy(&arcs[16 * <Py_ssize_t>offsets[state]], &body[position] + 12, 16 * count)
            offsets[state + 1] = offsets[state] + count
            position += 12 + 16 * count
            state += 1
    if position != size:
        raise ValueError("it ends in the middle of a state")
    return (
        np.array(offsets[:state + 1]),
        np.asarray(arcs)[:16 * <Py_ssize_t>offsets[state]],
        np.array(finals[:state]),
    )
