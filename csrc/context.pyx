"""C o B for any context width, building only the part of C that B uses.

A state is a state of B and the last `width - 1` phones read. Each new phone completes a window,
whose central phone lies `width - 1 - center` phones back. Phone 0 pads both ends.
"""

include "fst.pxi"

cdef enum:
    MAX_WIDTH = 15
    ENDED = -1  # B has reached a final state, and only padding follows


@cython.final
cdef class Composer:
    cdef Interner states, windows
    cdef Builder result
    cdef int width, center
    cdef int32_t first_auxiliary

    cdef int add_arc(self, const int32_t* source, Arc arc) except -1 nogil:
        cdef int32_t[MAX_WIDTH + 1] window
        cdef int32_t label = -1
        memcpy(window, source, 4 * self.width)
        if arc.ilabel >= self.first_auxiliary:
            label = self.first_auxiliary - arc.ilabel - 2
        else:
            memcpy(window, source + 1, 4 * (self.width - 1))
            window[self.width - 1] = arc.ilabel
            if window[self.center]:
                label = self.windows.add(window, self.width)
        window[0] = arc.next
        return self.result.add_arc(label, arc.olabel, arc.cost, self.states.add(window, self.width))


def compose_context(
    transducer, int width, int center, int32_t first_auxiliary, Py_ssize_t max_arcs
):
    """The arrays of C o B, the windows, and each state's history.

    An input label n >= 0 is windows[n]. -1 stands where no central phone has been read yet, and
    -2 - k for B's auxiliary symbol `first_auxiliary + k`.
    """
    if not 0 <= center < width <= MAX_WIDTH:
        raise ValueError(f"no context of width {width} has its center at {center}")
    cdef Fst fst = view(transducer)
    cdef Composer self = Composer()
    cdef int32_t[MAX_WIDTH] source
    cdef Py_ssize_t state = 0, i
    cdef float final
    self.states, self.windows, self.result = Interner(), Interner(), Builder()
    self.width, self.center, self.first_auxiliary = width, center, first_auxiliary
    with nogil:
        memset(source, 0, sizeof(source))
        self.states.add(source, width)
        while state < self.states.size and self.result.arcs.size <= max_arcs:
            memcpy(source, self.states.get(state), 4 * width)
            final = 0
            if source[0] != ENDED:
                final = fst.finals[source[0]]
                for i in range(fst.offsets[source[0]], fst.offsets[source[0] + 1]):
                    self.add_arc(source, fst.arcs[i])
            for i in range(center + 1, width):
                if source[i] and final < INFINITY:  # a phone still waits for its right context
                    self.add_arc(source, Arc(0, 0, final, ENDED))
                    final = INFINITY
            self.result.end_state(final)
            state += 1
    if state < self.states.size:
        raise LimitError(f"a context of {width} phones needs more than {max_arcs:,} arcs")
    windows, states = self.windows.values.array(), self.states.values.array()
    return self.result.arrays(), windows.reshape(-1, width), states.reshape(-1, width)[:, 1:]
