"""The loops of reading a Kaldi lattice: scanning its binary form, and ordering its states."""

include "containers.pxi"


def scan_states(const uint8_t[::1] data, Py_ssize_t position, int64_t num_states, bint compact):
    """(arcs, their transition IDs end to end, the position after the lattice).

    An arc is (source, target, word, number of IDs, graph cost, acoustic cost), the costs as the
    bits of floats. A final weight is an arc to state -1.
    """
    cdef Vector arcs = Vector("6i4"), ids = Vector("i4")
    cdef Py_ssize_t size = data.shape[0]
    cdef int64_t state, arc, count
    cdef int32_t[3] head  # graph cost, acoustic cost, number of IDs
    cdef int32_t[2] labels
    cdef int32_t target, INFINITE = 0x7F800000
    for state in range(num_states):
        arc, count = -1, 0
        while arc < count:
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


def topological_ranks(const int32_t[:] sources, const int32_t[:] targets, Py_ssize_t num_states):
    """Each state's place in an order in which all arcs lead forward, or None given a cycle."""
    result = np.empty(num_states, np.int32)
    cdef int32_t[::1] ranks = result, following = np.empty(sources.shape[0], np.int32)
    cdef int32_t[::1] first = np.full(num_states, -1, np.int32)
    cdef int32_t[::1] waiting = np.bincount(targets, minlength=num_states).astype(np.int32)
    cdef Vector ready = Vector("i4")
    cdef Py_ssize_t i, rank = 0
    for i in range(sources.shape[0]):
        following[i], first[sources[i]] = first[sources[i]], i
    for i in range(num_states):
        if waiting[i] == 0:
            ready.push_int(i)
    while rank < ready.size:
        ranks[ready.ints()[rank]], i = rank, first[ready.ints()[rank]]
        while i >= 0:
            waiting[targets[i]] -= 1
            if waiting[targets[i]] == 0:
                ready.push_int(targets[i])
            i = following[i]
        rank += 1
    return result if rank == num_states else None
