"""Formats the n-gram lines of an ARPA file."""

include "containers.pxi"

from libc.math cimport M_LN10, fabs

cdef enum:
    NUMBER_BYTES = 24


cdef inline char* write_log10(char* out, double cost) noexcept nogil:
    """To six decimals, which is all that a 32-bit cost holds. printf is ten times slower."""
    cdef uint64_t millionths = <uint64_t>(min(fabs(cost), 1e9) * (1e6 / M_LN10) + 0.5)
    cdef char[NUMBER_BYTES] digits
    cdef int count = 0, last = 0
    if cost > 0 and millionths:
        out[0] = c'-'
        out += 1
    while millionths or count < 7:
        digits[count] = c'0' + millionths % 10
        millionths //= 10
        count += 1
    while last < 6 and digits[last] == c'0':
        last += 1
    while count > last:
        if count == 6:
            out[0] = c'.'
            out += 1
        count -= 1
        out[0] = digits[count]
        out += 1
    return out


def format_lines(
    const int32_t[:, ::1] words,
    const float[:, ::1] costs,
    const uint8_t[::1] spellings,
    const int32_t[::1] offsets,
):
    """A line for each row of `words` and of (cost, back-off cost), as an array of bytes.

    Word w is spelled `spellings[offsets[w]:offsets[w + 1]]`.
    """
    if costs.shape[0] != words.shape[0] or costs.shape[1] != 2:
        raise ValueError("there must be two costs for each n-gram")
    if words.size and not 0 <= np.min(words) <= np.max(words) < len(offsets) - 1:
        raise IndexError("a word has no spelling")
    cdef Vector text = Vector("u1")
    cdef Py_ssize_t i, j, length, longest = np.diff(offsets).max()
    cdef char* out
    with nogil:
        for i in range(words.shape[0]):
            out = <char*>text.room(2 * NUMBER_BYTES + words.shape[1] * (longest + 1))
            out = write_log10(out, costs[i, 0])
            for j in range(words.shape[1]):
                length = offsets[words[i, j] + 1] - offsets[words[i, j]]
                out[0] = c' ' if j else c'\t'
                memcpy(out + 1, &spellings[0] + offsets[words[i, j]], length)
                out += 1 + length
            if costs[i, 1] != 0:
                out[0] = c'\t'
                out = write_log10(out + 1, costs[i, 1])
            out[0] = c'\n'
            text.size = out + 1 - text.data
    return text.array()
