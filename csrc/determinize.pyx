"""det(A o B) in the log semiring, without ever storing A o B.

A state of the result is a set of elements: a state of A, a state of B, and the cost and output
labels that the element is still owed. Neither input has input epsilons (disambiguation symbols
stand in for them), so there are no closures and composition needs no filter.
"""

include "fst.pxi"

from libc.math cimport expf, log1pf, logf

cdef struct Element:
    int32_t left  # DONE once a path has ended and only its output remains
    int32_t right
    int32_t owed_cost  # quantized, so that equal sets have equal bytes
    int32_t owed_labels

cdef struct Move:
    int32_t left
    int32_t right
    float cost
    int32_t labels

cdef enum:
    DONE = -1

# Owed costs that keep growing would stop at the top of their range, and so seem to have settled.
cdef float MAX_OWED_COST = 1e6


cdef inline float log_add(float a, float b) noexcept nogil:
    return min(a, b) if max(a, b) == INFINITY else min(a, b) - log1pf(expf(-abs(a - b)))


cdef inline const Arc* first_with_output(
    const Arc* arcs, Py_ssize_t count, int32_t label
) noexcept nogil:
    cdef Py_ssize_t half
    while count > 1:
        half = count // 2
        arcs += half * (arcs[half - 1].olabel < label)
        count -= half
    return arcs + (arcs.olabel < label)


@cython.final
cdef class Determinizer:
    cdef Fst left, right
    cdef Interner subsets
    cdef Queues queues
    cdef Builder result
    cdef Vector moves, order, subset

    def __cinit__(self, left, right):
        self.left, self.right = view(left), view(right)
        self.subsets, self.queues, self.result = Interner(), Queues(), Builder()
        self.moves, self.order, self.subset = Vector("V16"), Vector(PAIR), Vector("V16")

    cdef inline int add_move(
        self, const Arc* arc, int32_t right, float cost, int32_t labels
    ) except -1 nogil:
        (<Pair*>self.order.push())[0] = Pair(arc.ilabel, self.moves.size)
        (<Move*>self.moves.push())[0] = Move(arc.next, right, cost + arc.cost, labels)
        return 0

    cdef int list_moves(self, Element element) except -1 nogil:
        """The arcs of A o B that leave an element."""
        cdef const Arc* arc = self.left.arcs + self.left.offsets[element.left]
        cdef const Arc* end = self.left.arcs + self.left.offsets[element.left + 1]
        cdef const Arc* match
        cdef const Arc* other
        cdef float cost = element.owed_cost / STEPS_PER_COST
        cdef Py_ssize_t i
        while arc < end and arc.olabel == 0:
            self.add_move(arc, element.right, cost, element.owed_labels)
            arc += 1
        if arc == end:
            return 0
        for i in range(self.right.offsets[element.right], self.right.offsets[element.right + 1]):
            other = self.right.arcs + i
            match = first_with_output(arc, end - arc, other.ilabel)
            while match < end and match.olabel == other.ilabel:
                self.add_move(
                    match,
                    other.next,
                    cost + other.cost,
                    self.queues.append(element.owed_labels, other.olabel),
                )
                match += 1
        return 0

    cdef int add_arc(self, int32_t ilabel, Pair* group, Py_ssize_t count) except -1 nogil:
        """One arc for all the moves that read `ilabel`. It takes what they have in common."""
        cdef Move* moves = <Move*>self.moves.data
        cdef Move* move = moves + group[0].value
        cdef Element* subset = <Element*>self.subset.room(count)
        cdef int32_t olabel = self.queues.head(move.labels), labels
        cdef float total = move.cost, cost, mass = 0
        cdef Py_ssize_t i, size = 0
        if count > 1:
            for i in range(count):
                move = moves + group[i].value
                group[i].key = join(move.left, move.right)
                total = min(total, move.cost)
                if self.queues.head(move.labels) != olabel:
                    olabel = 0
            for i in range(count):
                mass += expf(total - moves[group[i].value].cost)
            total -= logf(mass)
            sort_pairs(group, count)
        for i in range(count):
            move = moves + group[i].value
            labels = self.queues.tail(move.labels) if olabel else move.labels
            if i and group[i].key == group[i - 1].key and labels == subset[size - 1].owed_labels:
                size -= 1
                cost = log_add(cost, move.cost)
            else:
                cost = move.cost
            if unlikely(cost - total > MAX_OWED_COST):
                with gil:
                    raise LimitError("paths that read the same input grew ever further apart")
            subset[size] = Element(move.left, move.right, quantize(cost - total), labels)
            size += 1
        return self.result.add_arc(ilabel, olabel, total, self.subsets.add(subset, 4 * size))

    cdef int expand(self, Py_ssize_t state) except -1 nogil:
        cdef Element element
        cdef Pair* order
        cdef float final = INFINITY, cost
        cdef int32_t final_labels = 0
        cdef Py_ssize_t i, first = 0
        self.moves.size = self.order.size = 0
        for i in range(self.subsets.length(state) // 4):
            element = (<Element*>self.subsets.get(state))[i]
            cost = element.owed_cost / STEPS_PER_COST
            if element.left != DONE:
                self.list_moves(element)
                cost += self.left.finals[element.left]
                if cost < INFINITY:
                    cost += self.right.finals[element.right]
            if cost < final:
                final_labels = element.owed_labels
            final = log_add(final, cost)
        if final_labels:  # a final state cannot write, so epsilon arcs do
            element = Element(DONE, 0, 0, self.queues.tail(final_labels))
            self.result.add_arc(
                0, self.queues.head(final_labels), final, self.subsets.add(&element, 4)
            )
            final = INFINITY
        order = <Pair*>self.order.data
        sort_pairs(order, self.order.size)
        for i in range(1, self.order.size + 1):
            if i == self.order.size or order[i].key != order[first].key:
                self.add_arc(order[first].key, order + first, i - first)
                first = i
        count_work(&self.result.work, self.moves.size + self.subsets.length(state))
        return self.result.end_state(final)


def determinize_composition(left, right, Py_ssize_t max_elements):
    """det(left o right), where `left` is sorted by output label and all costs are finite."""
    cdef Determinizer self = Determinizer(left, right)
    cdef Element start = Element(0, 0, 0, 0)
    cdef Py_ssize_t state = 0
    with nogil:
        self.subsets.add(&start, 4)
        while state < self.subsets.size and self.subsets.values.size <= 4 * max_elements:
            self.expand(state)
            state += 1
    if state < self.subsets.size:
        raise LimitError(f"determinization was still growing after {state:,} states")
    return self.result.arrays()
