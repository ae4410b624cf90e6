# Acoustic look-ahead: a lower bound on what the next few frames will cost a token.
#
# Most tokens die within three frames of their birth, and the scores of those frames are already
# known. The bound is a backward Viterbi pass over the graph reduced to its pdfs: which may follow
# which. It looks a fixed number of frames ahead, so results do not depend on how frames arrive.
# Costs are bytes, with a pdf's frames side by side, one to a vector lane.

cdef extern from "bytes.h" nogil:
    enum:
        WINDOW  # frames at once: a block of 64, and the deepest look beyond it

    void least_row(
        const uint8_t*, const uint8_t*, const int32_t*, int, uint8_t*, const uint8_t*, uint8_t*
    )

cdef enum:
    MAX_DEPTH = 16

cdef float STEPS_PER_BEAM = 160


cdef inline float greatest(const float* values, Py_ssize_t count) noexcept nogil:
    cdef float[32] tops
    cdef float top = -INFINITY
    cdef Py_ssize_t block, lane
    for lane in range(32):
        tops[lane] = -INFINITY
    for block in range(count // 32):
        for lane in range(32):
            tops[lane] = max(tops[lane], values[32 * block + lane])
    for lane in range(count // 32 * 32, count):
        top = max(top, values[lane])
    for lane in range(32):
        top = max(top, tops[lane])
    return top


@cython.final
cdef class Lookahead:
    cdef const int32_t[::1] offsets, successors
    cdef int depth
    cdef Py_ssize_t width
    cdef float step  # the cost that one unit of a byte stands for
    cdef uint32_t[::1] packed
    cdef uint8_t[:, ::1] tables
    cdef uint8_t* ahead  # [pdf][frame]: the least cost of the `depth` frames after this one
    cdef uint8_t* onward  # the least cost of this frame and those, for the pdfs that may follow

    def __cinit__(self, offsets, successors, Py_ssize_t width, int depth, float beam):
        if not 0 <= depth <= MAX_DEPTH:
            raise ValueError(f"the look-ahead must be from 0 to {MAX_DEPTH} frames")
        self.offsets, self.successors, self.width = offsets, successors, width
        self.depth = depth if len(successors) and len(offsets) else 0
        self.step = beam / STEPS_PER_BEAM
        self.packed, self.tables = np.empty(width, "u4"), np.zeros((4, width * WINDOW), "u1")
        self.ahead, self.onward = &self.tables[0, self.depth], &self.tables[1, self.depth]

    cdef void quantize(
        self, const float** rows, const float* tops, Py_ssize_t count, float scale, uint8_t* out
    ) noexcept nogil:
        """Four frames at a time, as words. Frames past the end of the speech cost nothing."""
        cdef uint32_t* packed = &self.packed[0]
        cdef Py_ssize_t group, frame, pdf, width = self.width
        cdef const float* row
        cdef float top, cost
        scale /= self.step
        for group in range(min((count + self.depth + 3) // 4, <Py_ssize_t>WINDOW // 4)):
            memset(packed, 0, 4 * width)
            for frame in range(4 * group, min(4 * group + 4, count)):
                row, top = rows[frame], tops[frame]
                for pdf in range(width):
                    cost = (top - row[pdf]) * scale
                    cost = cost if cost < 255 else <float>255
                    packed[pdf] |= <uint32_t><int32_t>cost << <int>(8 * (frame % 4))
            for pdf in range(width):
                (<uint32_t*>(out + pdf * WINDOW))[group] = packed[pdf]

    cdef void compute(
        self, const float** rows, const float* tops, Py_ssize_t count, float scale
    ) noexcept nogil:
        """Fill the tables for `count` frames. The last `depth` are right only if speech ends.

        Lane n of `totals` is the cheapest way through the frames up to n, from one frame further
        back in each round. So only the frames' own costs are ever shifted.
        """
        if self.depth == 0:
            return
        cdef const int32_t* offsets = &self.offsets[0]
        cdef const int32_t* successors = &self.successors[0]
        cdef uint8_t* own = &self.tables[2, 0]
        cdef uint8_t* totals = own
        cdef uint8_t* following
        cdef uint8_t* least
        cdef Py_ssize_t pdf, at
        cdef int back
        self.quantize(rows, tops, count, scale, own)
        for back in range(1, self.depth + 1):
            following = &self.tables[1 if (self.depth - back) % 2 else 3, 0]
            for pdf in range(self.width):
                at, least = pdf * WINDOW, NULL
                if back == self.depth:
                    least = &self.tables[0, at]
                least_row(
                    totals + at, totals, successors + offsets[pdf], offsets[pdf + 1] - offsets[pdf],
                    least, own + at - back, following + at,
                )
            totals = following
        for pdf in range(self.width):
            least_row(
                NULL, totals, successors + offsets[pdf], offsets[pdf + 1] - offsets[pdf],
                &self.tables[1, pdf * WINDOW], NULL, NULL,
            )
