"""Diagonal Gaussian mixtures: scoring every pdf on every frame, and gathering statistics.

A Gaussian is a row of weights over (x, x**2, 1), padded to a multiple of 16, whose dot product is
its weighted log-density in base 2. offsets[p]:offsets[p + 1] are the rows of pdf p, and
ROW_PADDING more rows follow the last pdf, so that a register tile may overrun it.
"""

from libc.math cimport exp2f, log
from libc.stdint cimport int32_t
from libc.string cimport memmove

import numpy as np

include "interrupts.pxi"

cdef extern from "simd.h" nogil:
    enum:
        BLOCK
        MAX_TILE

    struct simd:
        void multiply(
            const float*, int, ptrdiff_t, ptrdiff_t, const float*, int, float*
        ) noexcept nogil
        void log_sum(const float*, int, float*) noexcept nogil
        void dot_rows(const float*, int, int, const float*, float*) noexcept nogil
        void add_scaled(double*, double, const float*, int) noexcept nogil

    const simd* simd_level(int)
    void transpose(const float*, int, int, float*, size_t)

ROW_PADDING = MAX_TILE

cdef enum:
    TILE_COLUMNS = 16  # a cache line of the result


def is_supported(int level):
    return simd_level(level) != NULL


cdef const simd* checked(int level, weights, offsets, features) except NULL:
    if simd_level(level) == NULL:
        raise ValueError(f"this processor lacks vector level {level}")
    if weights.shape[1] % 16 or weights.shape[1] <= 2 * features.shape[1]:
        raise ValueError("the features and the Gaussians differ in dimension")
    if offsets[0] < 0 or offsets[len(offsets) - 1] + MAX_TILE > len(weights):
        raise ValueError("the pdfs' offsets point outside the Gaussians")
    return simd_level(level)


cdef inline float* aligned(float* memory) noexcept nogil:
    return <float*>((<size_t>memory + 63) & ~<size_t>63)


def score(
    const float[:, ::1] weights,
    const int32_t[::1] offsets,
    const float[:, ::1] features,
    float[:, ::1] out,
    int level,
):
    """out[frame, pdf] = the natural log-likelihood."""
    cdef const simd* vector = checked(level, weights, offsets, features)
    cdef int dimension = features.shape[1], pdfs = offsets.shape[0] - 1
    cdef int widest = 0, frames, frame, d, pdf, first, ready, rows
    cdef Py_ssize_t start = 0, work = 0
    if out.shape[0] != features.shape[0] or out.shape[1] != pdfs:
        raise ValueError("the result has the wrong shape")
    for pdf in range(pdfs):
        widest = max(widest, offsets[pdf + 1] - offsets[pdf])
    cdef int capacity = widest + 8 * MAX_TILE
    cdef float[::1] scratch = np.zeros((2 * dimension + TILE_COLUMNS + capacity + 1) * BLOCK, "f4")
    cdef float* inputs = aligned(&scratch[0])
    cdef float* tile = inputs + 2 * dimension * BLOCK
    cdef float* densities = tile + TILE_COLUMNS * BLOCK  # of Gaussians first:ready
    cdef float x
    with nogil:
        while start < features.shape[0]:
            frames = min(<Py_ssize_t>BLOCK, features.shape[0] - start)
            for frame in range(frames):
                for d in range(dimension):
                    x = features[start + frame, d]
                    inputs[d * BLOCK + frame] = x
                    inputs[(dimension + d) * BLOCK + frame] = x * x
            first = ready = offsets[0]
            for pdf in range(pdfs):
                if ready < offsets[pdf + 1]:  # tiles ignore pdf boundaries, so no row is wasted
                    rows = (offsets[pdf + 1] - ready + MAX_TILE - 1) // MAX_TILE * MAX_TILE
                    if ready + rows - first > capacity:
                        memmove(
                            densities,
                            densities + (offsets[pdf] - first) * BLOCK,
                            (ready - offsets[pdf]) * BLOCK * sizeof(float),
                        )
                        first = offsets[pdf]
                    vector.multiply(
                        &weights[ready, 0], rows, weights.shape[1], 2 * dimension,
                        inputs, frames, densities + (ready - first) * BLOCK,
                    )
                    ready += rows
                vector.log_sum(
                    densities + (offsets[pdf] - first) * BLOCK,
                    offsets[pdf + 1] - offsets[pdf],
                    tile + pdf % TILE_COLUMNS * BLOCK,
                )
                if pdf % TILE_COLUMNS == TILE_COLUMNS - 1 or pdf == pdfs - 1:
                    transpose(
                        tile, pdf % TILE_COLUMNS + 1, frames,
                        &out[start, pdf - pdf % TILE_COLUMNS], pdfs,
                    )
            start += frames
            count_work(&work, weights.shape[0])


def visit(
    const float[:, ::1] weights,
    const int32_t[::1] offsets,
    const float[:, ::1] features,
    const int32_t[::1] frames,
    const int32_t[::1] pdfs,
    const float[::1] gains,
    double[:, ::1] sums,
    double[:, ::1] expected,
    int level,
):
    """The log-likelihood of each (frame, pdf) pair.

    Each pair's gain is shared among the pdf's Gaussians by posterior. Unless they are None, a
    Gaussian's row of `sums` gets its share of (x, x**2, 1), and the frame's row of `expected` gets
    that share of the Gaussian's weights.
    """
    cdef const simd* vector = checked(level, weights, offsets, features)
    cdef int dimension = features.shape[1], length = weights.shape[1], d, first, rows, row
    cdef int width = 2 * dimension + 1
    cdef bint gathers = sums is not None, expects = expected is not None
    if (
        not frames.shape[0] == pdfs.shape[0] == gains.shape[0]
        or gathers and (sums.shape[0], sums.shape[1]) != (offsets[offsets.shape[0] - 1], width)
        or expects and (expected.shape[0], expected.shape[1]) != (features.shape[0], width)
    ):
        raise ValueError("the statistics or the alignment have the wrong shape")
    cdef Py_ssize_t i, frame = -1, work = 0
    for i in range(frames.shape[0]):
        if not (0 <= pdfs[i] < offsets.shape[0] - 1 and 0 <= frames[i] < features.shape[0]):
            raise ValueError("the alignment names a pdf or a frame that does not exist")
    cdef float[::1] x = np.zeros(length, "f4"), shares = np.empty(np.diff(offsets).max(), "f4")
    result = np.empty(frames.shape[0])
    cdef double[::1] scores = result
    cdef float top, mass
    cdef double share
    x[2 * dimension] = 1
    with nogil:
        for i in range(frames.shape[0]):
            if frames[i] != frame:
                frame = frames[i]
                for d in range(dimension):
                    x[d] = features[frame, d]
                    x[dimension + d] = features[frame, d] * features[frame, d]
            first = offsets[pdfs[i]]
            rows = offsets[pdfs[i] + 1] - first
            vector.dot_rows(&weights[first, 0], rows, length, &x[0], &shares[0])
            count_work(&work, rows)
            top, mass = shares[0], 0
            for row in range(1, rows):
                top = max(top, shares[row])
            for row in range(rows):  # shares below 2**-14 of the largest are not worth adding
                shares[row] = exp2f(shares[row] - top) if shares[row] > top - 14 else 0
                mass += shares[row]
            for row in range(rows if gathers or expects else 0):
                share = gains[i] * shares[row] / mass
                if share and gathers:
                    vector.add_scaled(&sums[first + row, 0], share, &x[0], width)
                if share and expects:
                    vector.add_scaled(&expected[frame, 0], share, &weights[first + row, 0], width)
            scores[i] = top * log(2) + log(mass)
    return result
