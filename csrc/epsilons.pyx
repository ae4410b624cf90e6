"""Removes those input epsilons that can go without making the graph larger."""

include "fst.pxi"

cdef enum:
    MAX_CHAIN = 8


@cython.final
cdef class Remover:
    cdef Fst fst
    cdef uint8_t[::1] entries  # how many arcs enter a state: 0, 1, or 2 for more
    cdef Builder result
    cdef float final

    cdef inline Py_ssize_t exits(self, int32_t state) noexcept nogil:
        cdef Fst* fst = &self.fst
        return fst.offsets[state + 1] - fst.offsets[state] + (fst.finals[state] < INFINITY)

    cdef bint can_absorb(self, Arc arc) noexcept nogil:
        """Whether an epsilon arc can be replaced by the arcs that follow it."""
        cdef Py_ssize_t i
        if self.entries[arc.next] > 1 and self.exits(arc.next) > 1:
            return False
        if arc.olabel:  # an arc has room for one word, and a final state for none
            for i in range(self.fst.offsets[arc.next], self.fst.offsets[arc.next + 1]):
                if self.fst.arcs[i].olabel:
                    return False
            return self.fst.finals[arc.next] == INFINITY
        return True

    cdef int copy_state(self, Arc entry, int depth) except -1 nogil:
        cdef Arc arc
        cdef const Arc* only
        cdef Py_ssize_t i
        self.final = min(self.final, entry.cost + self.fst.finals[entry.next])
        for i in range(self.fst.offsets[entry.next], self.fst.offsets[entry.next + 1]):
            arc = self.fst.arcs[i]
            arc.cost += entry.cost
            arc.olabel |= entry.olabel
            if arc.ilabel == 0 and depth < MAX_CHAIN and self.can_absorb(arc):
                self.copy_state(arc, depth + 1)
                continue
            for _ in range(MAX_CHAIN):  # step over states whose only way on is an epsilon
                only = self.fst.arcs + self.fst.offsets[arc.next]
                if (
                    self.exits(arc.next) != 1
                    or self.fst.finals[arc.next] < INFINITY
                    or only.ilabel
                    or (only.olabel and arc.olabel)
                ):
                    break
                arc = Arc(arc.ilabel, arc.olabel | only.olabel, arc.cost + only.cost, only.next)
            self.result.add_arc(arc.ilabel, arc.olabel, arc.cost, arc.next)
        return 0


def remove_local_epsilons(transducer):
    """An equivalent transducer with the same states, some of them now unreachable."""
    cdef Remover self = Remover()
    cdef Py_ssize_t i
    self.fst, self.result = view(transducer), Builder()
    self.entries = np.zeros(self.fst.size, np.uint8)
    with nogil:
        self.entries[0] = 1
        for i in range(self.fst.offsets[self.fst.size]):
            self.entries[self.fst.arcs[i].next] += self.entries[self.fst.arcs[i].next] < 2
        for i in range(self.fst.size):
            self.final = INFINITY
            self.copy_state(Arc(0, 0, 0, i), 0)
            self.result.end_state(self.final)
    return self.result.arrays()
