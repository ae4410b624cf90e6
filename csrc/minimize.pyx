"""Minimization with labels and costs encoded, and nothing pushed.

Moore's refinement: states stay in one class while their signatures agree. A signature is a 64-bit
hash of the final cost and of each arc's labels, cost and destination class. A state drops out of
the rounds once it is alone in its class, and nearly all of them soon are.
"""

include "fst.pxi"


cdef inline uint64_t signature(Fst* fst, int32_t state, const int32_t* classes) noexcept nogil:
    cdef uint64_t total = mix(<uint64_t>quantize(fst.finals[state]) + 0x5851F42D4C957F2DULL)
    cdef const Arc* arc
    cdef Py_ssize_t i
    for i in range(fst.offsets[state], fst.offsets[state + 1]):
        arc = fst.arcs + i
        total += mix(
            mix(~join(arc.ilabel, arc.olabel)) + join(quantize(arc.cost), classes[arc.next])
        )
    return total


cdef object find_classes(Fst fst):
    """Each state's class, numbered below the number of states."""
    result = np.zeros(fst.size, np.int32)
    cdef int32_t[::1] classes = result, sizes = np.zeros(fst.size, np.int32)
    cdef int32_t[::1] active = np.arange(fst.size, dtype=np.int32)
    cdef int32_t[::1] changed = np.empty(fst.size, np.int32)
    cdef int32_t[::1] leaders = np.empty(fst.size, np.int32)
    cdef int32_t[::1] slots = np.empty(4 * fst.size, np.int32)
    cdef uint64_t[::1] signatures = np.zeros(fst.size, np.uint64)
    cdef Py_ssize_t i, kept, num_active = fst.size, num_changed = 1, num_classes = 1, work = 0
    cdef uint64_t code, mask, place
    cdef int32_t state, leader
    sizes[0] = fst.size
    with nogil:
        while num_changed:
            kept = num_changed = 0
            for i in range(num_active):
                state = active[i]
                count_work(&work, 1 + fst.offsets[state + 1] - fst.offsets[state])
                if sizes[classes[state]] > 1:
                    active[kept] = changed[num_changed] = state
                    kept += 1
                    code = signature(&fst, state, &classes[0])
                    num_changed += code != signatures[state]
                    signatures[state] = code
            num_active = kept

            # States that changed leave their class, in groups led by the first of each signature.
            mask = 1
            while mask < <uint64_t>(3 * num_changed // 2):
                mask = 2 * mask + 1
            memset(&slots[0], 0xFF, 4 * (mask + 1))
            for i in range(num_changed):
                if i + 16 < num_changed:
                    prefetch(&slots[signatures[changed[i + 16]] & mask])
                count_work(&work, 1)
                state = changed[i]
                place = signatures[state] & mask
                while slots[place] >= 0 and (
                    signatures[slots[place]] != signatures[state]
                    or classes[slots[place]] != classes[state]
                ):
                    place = (place + 1) & mask
                if slots[place] < 0:
                    slots[place] = state
                leaders[i] = slots[place]
                sizes[classes[state]] -= 1
            for i in range(num_changed):
                state, leader = changed[i], leaders[i]
                if state != leader:
                    classes[state] = classes[leader]
                elif sizes[classes[state]]:  # an emptied class keeps its number
                    classes[state] = num_classes
                    num_classes += 1
                sizes[classes[state]] += 1
    return result


def minimize(transducer):
    """Merge the states that have the same future. The input need not be deterministic."""
    cdef Fst fst = view(transducer)
    cdef int32_t[::1] classes = find_classes(fst), numbers = np.full(fst.size, -1, np.int32)
    cdef Builder result = Builder()
    cdef Py_ssize_t state, i, count = 0
    cdef const Arc* arc
    with nogil:
        for state in range(fst.size):
            if numbers[classes[state]] < 0:
                numbers[classes[state]] = count
                count += 1
            classes[state] = numbers[classes[state]]
        for state in range(fst.size):
            if classes[state] == result.finals.size:
                for i in range(fst.offsets[state], fst.offsets[state + 1]):
                    arc = fst.arcs + i
                    result.add_arc(arc.ilabel, arc.olabel, arc.cost, classes[arc.next])
                result.end_state(fst.finals[state])
    return result.arrays()
