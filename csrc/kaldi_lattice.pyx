"""Finds the arcs in the binary form of a Kaldi lattice, which only a scan can do."""

include "containers.pxi"


def scan_states(const uint8_t[::1] data, Py_ssize_t position, int64_t num_states, bint compact):
    """(arcs, their transition IDs end to end, the position after the lattice).

    An arc is (source, target, word, number of IDs, graph cost, acoustic cost), the costs as the
    bits of floats. A final weight is an arc to state -1.
    """
    cdef Vector arcs = Vector("6i4"), ids = Vector("i4")
    cdef Py_ssize_t size = data.shape[0], work = 0
    cdef int64_t state, arc, count
    cdef int32_t[3] head  # graph cost, acoustic cost, number of IDs
    cdef int32_t[2] labels
    cdef int32_t target, INFINITE = 0x7F800000
    for state in range(num_states):
        arc, count = -1, 0
        while arc < count:
            count_work(&work, 1)
            labels, head[2], target = [0, 0], 0, -1
            if size - position < 16 + 4 * compact + 4 * (arc >= 0):
                raise ValueError("it stops early")
            if arc >= 0:
                memcpy(labels, &data[position], 8)
                position += 8
            memcpy(head, &data[position], 8 + 4 * compact)
            position += 8 + 4 * compact
            if not 0 <= 4 * <int64_t>head[2] <= size - position - (4 if arc >= 0 else 8):
                raise ValueError("it stops early")
            if head[0] != INFINITE:
                memcpy(ids.room(head[2]), &data[position], 4 * <size_t>head[2])
                ids.size += head[2]
            position += 4 * <int64_t>head[2]
            if arc >= 0:
                memcpy(&target, &data[position], 4)
                if target < 0:
                    raise ValueError("an arc leads to a negative state")
            else:
                memcpy(&count, &data[position], 8)
            position += 4 if arc >= 0 else 8
            arc += 1
            if head[0] != INFINITE:
                if not compact and labels[0]:
                    ids.push_int(labels[0])
                    head[2] = 1
                (<int32_t*>arcs.push())[:6] = [state, target, labels[1], head[2], head[0], head[1]]
    return arcs.array(), ids.array(), position
