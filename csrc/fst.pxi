# Reading and building the flat transducers of wfst_asr.fst.flat. State 0 is the start.

include "containers.pxi"

from libc.math cimport rintf

cdef struct Arc:
    int32_t ilabel
    int32_t olabel
    float cost
    int32_t next

ARC = np.dtype([("ilabel", "<i4"), ("olabel", "<i4"), ("cost", "<f4"), ("next", "<i4")])

cdef struct Fst:
    Py_ssize_t size
    const int32_t* offsets
    const Arc* arcs
    const float* finals


cdef Fst view(fst) except *:
    """Pointers into (offsets, arcs, finals), which the caller keeps alive."""
    cdef const int32_t[::1] offsets = fst[0]
    cdef const Arc[::1] arcs = fst[1]
    cdef const float[::1] finals = fst[2]
    cdef Py_ssize_t size = finals.shape[0]
    if size == 0 or offsets.shape[0] != size + 1 or offsets[size] != arcs.shape[0]:
        raise ValueError("the transducer's arrays disagree in length")
    cdef Fst result = Fst(size, &offsets[0], NULL, &finals[0])
    if arcs.shape[0]:
        result.arcs = &arcs[0]
    return result


cdef float STEPS_PER_COST = 1024  # costs closer than one step count as equal


cdef inline int32_t quantize(float cost) noexcept nogil:
    return <int32_t>rintf(max(min(cost, 2e6), -2e6) * STEPS_PER_COST)


@cython.final
cdef class Builder:
    """Collects states in order: a state's arcs, and then the state."""

    cdef Vector offsets, arcs, finals
    cdef Py_ssize_t work

    def __cinit__(self):
        self.offsets, self.arcs, self.finals = Vector("i4"), Vector(ARC), Vector("f4")
        self.offsets.push_int(0)

    cdef inline int add_arc(
        self, int32_t ilabel, int32_t olabel, float cost, int32_t next
    ) except -1 nogil:
        (<Arc*>self.arcs.push())[0] = Arc(ilabel, olabel, cost, next)
        return 0

    cdef inline int end_state(self, float final) except -1 nogil:
        (<float*>self.finals.push())[0] = final
        count_work(&self.work, 1 + self.arcs.size - self.offsets.ints()[self.offsets.size - 1])
        self.offsets.push_int(self.arcs.size)
        return 0

    cdef tuple arrays(self):
        return self.offsets.array(), self.arcs.array(), self.finals.array()
