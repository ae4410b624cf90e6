"""Gales's row-by-row estimation of a linear transform for diagonal Gaussians."""

from libc.math cimport fabs, log, sqrt

import numpy as np

include "interrupts.pxi"


def update_rows(
    double[:, ::1] transform,
    const double[:, :, ::1] inverses,
    const double[:, ::1] linear,
    double count,
    int sweeps,
):
    """Raise count * log|det A| + sum over i of (w_i . linear_i - w_i G_i w_i / 2), in place.

    The w_i are the transform's rows, A is its square part, and `inverses` holds each G_i's inverse.
    """
    cdef Py_ssize_t size = transform.shape[0], width = transform.shape[1], i, j, k
    if width < size or np.shape(inverses) != (size, width, width) or np.shape(linear) != (
        size, width
    ):
        raise ValueError("the statistics do not fit the transform")
    # Row i of the inverse's transpose is proportional to the cofactors of A's row i.
    cdef double[:, ::1] cofactors = np.linalg.inv(np.asarray(transform)[:, :size]).T.copy()
    cdef double[:, ::1] pulls = np.einsum("ijk,ik->ij", inverses, linear)
    cdef double[::1] pushes = np.empty(width), old = np.empty(size)
    cdef double a, b, root, step, other, ratio, overlap
    cdef Py_ssize_t work = 0
    with nogil:
        for _ in range(sweeps):
            for i in range(size):
                count_work(&work, size * width // 16)
                pushes[:] = 0
                for k in range(size):
                    for j in range(width):
                        pushes[j] += inverses[i, k, j] * cofactors[i, k]
                a = b = 0
                for j in range(size):
                    a += cofactors[i, j] * pushes[j]
                    b += cofactors[i, j] * pulls[i, j]
                root = sqrt(b * b + 4 * a * count)
                step, other = (root - b) / (2 * a), (-root - b) / (2 * a)
                if count * log(fabs((other * a + b) / (step * a + b))) > (
                    a * (other * other - step * step) / 2
                ):
                    step = other
                ratio = step * a + b  # of the new determinant to the old
                for j in range(width):
                    transform[i, j] = step * pushes[j] + pulls[i, j]
                for j in range(size):
                    cofactors[i, j] /= ratio
                    old[j] = cofactors[i, j]
                for k in range(size):  # Sherman and Morrison's update of the inverse
                    overlap = 0
                    for j in range(size if k != i else 0):
                        overlap += cofactors[k, j] * transform[i, j]
                    for j in range(size):
                        cofactors[k, j] -= overlap * old[j]
