"""Lays a transducer out for the search, and checks a stored layout before it is searched."""

include "fst.pxi"
include "packed.pxi"


cdef object find_heights(Fst fst):
    """The length of the longest path of epsilons from each state."""
    result = np.full(fst.size, -1, np.int32)
    cdef int32_t[::1] heights = result
    cdef Vector stack = Vector(PAIR)  # (state, the next arc to look at)
    cdef Py_ssize_t root, i, work = 0
    cdef int32_t height, OPEN = -2
    cdef Pair* top
    cdef const Arc* arc
    with nogil:
        for root in range(fst.size):
            if heights[root] == -1:
                (<Pair*>stack.push())[0] = Pair(root, fst.offsets[root])
            while stack.size:
                top = <Pair*>stack.data + stack.size - 1
                heights[top.key] = OPEN
                count_work(&work, 1)
                if top.value < fst.offsets[top.key + 1]:
                    arc = fst.arcs + top.value
                    top.value += 1
                    if arc.ilabel == 0 and heights[arc.next] == OPEN:
                        with gil:
                            raise ValueError("the graph has a cycle of input epsilons")
                    if arc.ilabel == 0 and heights[arc.next] == -1:
                        (<Pair*>stack.push())[0] = Pair(arc.next, fst.offsets[arc.next])
                    continue
                height = 0
                for i in range(fst.offsets[top.key], fst.offsets[top.key + 1]):
                    if fst.arcs[i].ilabel == 0:
                        height = max(height, heights[fst.arcs[i].next] + 1)
                heights[top.key] = height
                stack.size -= 1
    return result


cdef inline uint64_t cost_order(float cost) noexcept nogil:
    """An integer that sorts as the cost does."""
    cdef uint32_t bits
    memcpy(&bits, &cost, 4)
    return ~bits if bits >> 31 else bits | 0x80000000U


def pack(transducer, const uint32_t[::1] labels, const float[::1] label_costs):
    """(arcs, words, final states, final costs, the greatest height) of the reachable part.

    Input label n becomes labels[n], and its arcs cost label_costs[n] more. States are laid out
    depth first along the cheapest arcs, so a token usually finds its next state in the same or the
    next cache line.
    """
    cdef Fst fst = view(transducer)
    cdef const int32_t[::1] heights = find_heights(fst)
    cdef int32_t[::1] places = np.full(fst.size, -1, np.int32)
    cdef Vector arcs = Vector(PACKED_ARC), words = Vector("i4"), stack = Vector("i4")
    cdef Vector order = Vector(PAIR), final_states = Vector("i4"), final_costs = Vector("f4")
    cdef Py_ssize_t i, work = 0
    cdef int32_t state
    cdef const Arc* arc
    cdef PackedArc* packed
    with nogil:
        stack.push_int(0)
        while stack.size and arcs.size < STATE:
            stack.size -= 1
            state = stack.ints()[stack.size]
            if places[state] >= 0:
                continue
            places[state] = arcs.size
            if fst.finals[state] < INFINITY:
                final_states.push_int(arcs.size)
                (<float*>final_costs.push())[0] = fst.finals[state]
            order.size = 0
            for i in range(fst.offsets[state], fst.offsets[state + 1]):
                arc = fst.arcs + i
                (<Pair*>order.push())[0] = Pair(
                    cost_order(arc.cost + label_costs[arc.ilabel]) if arc.ilabel else 0, i
                )
            sort_pairs(<Pair*>order.data, order.size)
            count_work(&work, 1 + order.size)
            arc = NULL
            for i in range(order.size):
                arc = fst.arcs + (<Pair*>order.data)[i].value
                packed = <PackedArc*>arcs.push()
                if arc.ilabel:
                    packed[0] = PackedArc(
                        arc.next, labels[arc.ilabel], arc.cost + label_costs[arc.ilabel]
                    )
                else:
                    packed[0] = PackedArc(arc.next | EPSILON, heights[arc.next], arc.cost)
                words.push_int(arc.olabel)
                stack.push_int(fst.arcs[(<Pair*>order.data)[order.size - 1 - i].value].next)
            if arc == NULL or arc.ilabel == 0:
                packed = <PackedArc*>arcs.push()
                packed[0] = PackedArc(0, 0, INFINITY)
                words.push_int(0)
            packed.next |= LAST
        packed = <PackedArc*>arcs.data
        for i in range(arcs.size if arcs.size < STATE else 0):
            packed[i].next = (packed[i].next & ~STATE) | places[packed[i].next & STATE]
    if arcs.size >= STATE:
        raise LimitError(f"a graph holds at most {STATE:,} arcs")
    return arcs.array(), words.array(), final_states.array(), final_costs.array(), np.max(heights)


def find_successors(
    const PackedArc[::1] arcs, int column_bits, Py_ssize_t num_columns, Py_ssize_t first
):
    """A matrix that says, for each column's pdf, which pdfs can come right after it.

    Only the pdfs of the arcs from `first` on are asked about.
    """
    result = np.zeros((num_columns, num_columns), bool)
    cdef uint8_t[:, ::1] follows = result.view(np.uint8)
    cdef Interner seen = Interner()
    cdef Vector waiting = Vector("i4")
    cdef uint32_t columns = (1U << column_bits) - 1, column, state
    cdef Py_ssize_t i, known, work = 0
    cdef const PackedArc* arc
    with nogil:
        for i in range(first, arcs.shape[0]):
            if i + 16 < arcs.shape[0]:
                prefetch(&arcs[arcs[i + 16].next & STATE])
            if arcs[i].next & EPSILON or arcs[i].cost == INFINITY:
                continue
            column = arcs[i].label & columns
            waiting.push_int(arcs[i].next & STATE)
            while waiting.size:
                waiting.size -= 1
                arc = &arcs[waiting.ints()[waiting.size]]
                while True:
                    count_work(&work, 1)
                    if arc.next & EPSILON:  # many states back off to the same wide ones
                        state, known = arc.next & STATE, seen.size
                        if seen.add_pair(column, state) == known:
                            waiting.push_int(state)
                    elif arc.cost < INFINITY:
                        follows[column, arc.label & columns] = True
                    if arc.next & LAST:
                        break
                    arc += 1
    return result


def is_sound(
    const PackedArc[::1] arcs,
    int column_bits,
    uint32_t num_columns,
    uint32_t num_transitions,
    uint32_t max_height,
):
    """Whether a search of these arcs stays inside them and inside its tables."""
    cdef Py_ssize_t i
    cdef uint32_t size = arcs.shape[0], columns = (1U << column_bits) - 1, label, next
    cdef bint bad = False, epsilon
    if not 0 < arcs.shape[0] < STATE or not arcs[size - 1].next & LAST:
        return False
    with nogil:
        for i in range(size):
            next, label = arcs[i].next, arcs[i].label
            epsilon = (next & EPSILON) != 0
            bad |= ((next & STATE) >= size) | (not arcs[i].cost > -1e30)
            bad |= epsilon & ((label >= max_height) | ((next & LAST) != 0))
            bad |= (not epsilon) & (
                ((label & columns) >= num_columns) | (label >> column_bits >= num_transitions)
            )
    return not bad
