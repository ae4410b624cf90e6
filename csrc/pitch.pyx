"""The loops of pitch tracking."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t

import numpy as np

include "interrupts.pxi"


def correlate(
    const float[::1] signal, const int32_t[::1] starts, int window, int lags, double ballast
):
    """For each start, the normalised correlation of a window with those 0, 1, 2 ... samples on."""
    if np.min(starts) < 0 or np.max(starts) + window + lags > signal.shape[0]:
        raise ValueError("a window lies outside the signal")
    result = np.zeros((starts.shape[0], lags), np.float32)
    cdef float[:, ::1] out = result
    cdef float[::1] centered = np.empty(window + lags, np.float32)
    cdef float* x = &centered[0]
    cdef float* row
    cdef Py_ssize_t frame, lag, i, work = 0
    cdef double mean, energy, own
    with nogil:
        for frame in range(starts.shape[0]):
            count_work(&work, lags)
            mean, row = 0, &out[frame, 0]
            for i in range(window):
                mean += signal[starts[frame] + i] / window
            for i in range(window + lags):
                x[i] = signal[starts[frame] + i] - mean
            for i in range(window):
                for lag in range(lags):
                    row[lag] += x[i] * x[i + lag]
            energy = own = row[0]
            for lag in range(lags):
                row[lag] /= sqrt((own + ballast) * (max(energy, 0.0) + ballast))
                energy += x[lag + window] * x[lag + window] - x[lag] * x[lag]
    return result


def track(const float[:, ::1] costs, float jump_cost):
    """The cheapest column for each row, where moving costs `jump_cost` a column."""
    cdef Py_ssize_t frames = costs.shape[0], size = costs.shape[1], frame, i, work = 0
    if not 0 < size <= 256:
        raise ValueError("a track has 1 to 256 columns")
    cdef uint8_t[:, ::1] back = np.empty((frames, size), np.uint8)
    cdef double[::1] best = np.zeros(size)
    path = np.empty(frames, np.int32)
    cdef int32_t[::1] columns = path
    with nogil:
        for frame in range(frames):
            count_work(&work, size // 8)
            for i in range(size):  # a sweep each way finds every column's best predecessor
                back[frame, i] = i
                if i and best[i - 1] + jump_cost < best[i]:
                    best[i], back[frame, i] = best[i - 1] + jump_cost, back[frame, i - 1]
            for i in range(size - 2, -1, -1):
                if best[i + 1] + jump_cost < best[i]:
                    best[i], back[frame, i] = best[i + 1] + jump_cost, back[frame, i + 1]
            for i in range(size):
                best[i] += costs[frame, i]
    i = np.argmin(best)
    for frame in range(frames - 1, -1, -1):
        columns[frame], i = i, back[frame, i]
    return path
