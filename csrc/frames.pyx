"""The per-sample loops of the front end, before and after the Fourier transform."""

from libc.stdint cimport int32_t


cdef inline float dot(const float* a, const float* b, Py_ssize_t count) noexcept nogil:
    # Eight running sums: the compiler may not reorder a single one into vector form.
    cdef float[8] sums = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Py_ssize_t i = 0, lane
    while i + 8 <= count:
        for lane in range(8):
            sums[lane] += a[i + lane] * b[i + lane]
        i += 8
    for lane in range(count - i):
        sums[0] += a[i + lane] * b[i + lane]
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


def cut_frames(
    const float[::1] samples,
    Py_ssize_t shift,
    const float[::1] window,
    const float[::1] mean_weights,
    float preemphasis,
    float[:, ::1] frames,
    float[::1] energies,
):
    """Remove each frame's offset, note its energy, pre-emphasise it and apply the window."""
    cdef Py_ssize_t length = window.shape[0], count = frames.shape[0], frame, i
    if not 0 < length <= frames.shape[1] or mean_weights.shape[0] != length or shift < 1:
        raise ValueError("the window does not fit the frames")
    if (count - 1) * shift + length > samples.shape[0] or energies.shape[0] != count:
        raise ValueError("the samples do not fill the frames")
    cdef const float* x
    cdef const float* w = &window[0]
    cdef float* out
    cdef float mean
    with nogil:
        for frame in range(count):
            x, out = &samples[frame * shift], &frames[frame, 0]
            mean = dot(x, &mean_weights[0], length)
            for i in range(length):
                out[i] = x[i] - mean
            energies[frame] = dot(out, out, length)
            out[0] *= (1 - preemphasis) * w[0]
            for i in range(1, length):
                out[i] = ((x[i] - mean) - preemphasis * (x[i - 1] - mean)) * w[i]


def apply_filters(
    float[:, ::1] spectra,
    const float[:, ::1] filters,
    const int32_t[::1] starts,
    const int32_t[::1] stops,
    float[:, ::1] out,
):
    """The power that each filter passes. `spectra` holds (real, imaginary) pairs, and is spoilt."""
    cdef Py_ssize_t bins = filters.shape[1], frame, band, i
    if spectra.shape[1] != 2 * bins or (out.shape[0], out.shape[1]) != (
        spectra.shape[0], filters.shape[0]
    ):
        raise ValueError("the filters do not fit the spectra")
    cdef float* row
    with nogil:
        for frame in range(spectra.shape[0]):
            row = &spectra[frame, 0]
            for i in range(bins):
                row[i] = row[2 * i] * row[2 * i] + row[2 * i + 1] * row[2 * i + 1]
            for band in range(filters.shape[0]):
                out[frame, band] = dot(
                    row + starts[band], &filters[band, starts[band]], stops[band] - starts[band]
                )
