"""Skips the frames in which a CTC model is sure that nothing new happens: mostly blanks.

A run of such frames is searched as one, whose scores are their sums. So every path that is left is
a true path at its true cost; those that are lost change token in the middle of a run.
"""

import numpy as np

from libc.stdint cimport int32_t
from libc.string cimport memcpy


cdef inline bint leads(
    const float* row, Py_ssize_t width, Py_ssize_t column, float margin
) noexcept nogil:
    cdef float bar = row[column] - margin
    cdef int32_t near = 0
    cdef Py_ssize_t i
    for i in range(width):
        near += row[i] >= bar
    return near == 1


cdef inline Py_ssize_t highest(const float* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, best = 0
    cdef float top = row[0]
    for i in range(1, width):
        best = i if row[i] > top else best
        top = max(top, row[i])
    return best


def merge_runs(const float[:, ::1] scores, float margin):
    """Merge neighbours in which one column leads all others by more than `margin`.

    Returns their scores, and the number of frames behind each row.
    """
    cdef Py_ssize_t width = scores.shape[1], frame, i, size = 0, leader = -1
    sums, counts = np.empty((len(scores), width), np.float32), np.empty(len(scores), np.int32)
    cdef float[:, ::1] merged = sums
    cdef int32_t[::1] lengths = counts
    cdef const float* row
    cdef float* last = NULL
    with nogil:
        for frame in range(scores.shape[0] if width else 0):
            row = &scores[frame, 0]
            if leader >= 0 and leads(row, width, leader, margin):
                for i in range(width):
                    last[i] += row[i]
                lengths[size - 1] += 1
                continue
            last, lengths[size], leader = &merged[size, 0], 1, highest(row, width)
            memcpy(last, row, width * sizeof(float))
            size += 1
            if not leads(row, width, leader, margin):
                leader = -1
    return sums[:size], counts[:size]
