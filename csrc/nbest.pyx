"""A* search for a lattice's paths in order of cost.

The heuristic is exact, so a partial path that leaves the heap is finished by following best arcs.
At each state on the way, only the next best arc joins the heap; it brings in the one after it.
"""

include "containers.pxi"
include "heap.pxi"

cdef struct Step:
    int32_t earlier
    int32_t arc

cdef enum:
    NONE = -1


@cython.final
cdef class PathQueue:
    """Yields (cost, arc indices).

    `onward` is the cost of the best way to the end that starts with each arc. `order` sorts the
    arcs by source, and then by that cost.
    """

    cdef const int32_t[:] targets
    cdef const int32_t[::1] first_arcs, order
    cdef const double[::1] onward
    cdef Vector heap, steps

    def __init__(self, first_arcs, targets, onward, order):
        self.first_arcs, self.targets, self.onward, self.order = first_arcs, targets, onward, order
        self.heap, self.steps = Vector("V16"), Vector("V8")
        heap_push(self.heap, self.onward[self.order[0]], NONE, 0)

    def __iter__(self):
        return self

    def __next__(self):
        if not self.heap.size:
            raise StopIteration
        cdef HeapEntry top = heap_pop(self.heap)
        cdef int32_t step = top.first, place = top.second, arc
        cdef int32_t state = 0 if step == NONE else self.targets[(<Step*>self.steps.data)[step].arc]
        while state != self.first_arcs.shape[0] - 2:
            arc = self.order[place]
            if place + 1 < self.first_arcs[state + 1]:
                heap_push(
                    self.heap,
                    top.cost + (self.onward[self.order[place + 1]] - self.onward[arc]),
                    step,
                    place + 1,
                )
            (<Step*>self.steps.push())[0] = Step(step, arc)
            step, state = self.steps.size - 1, self.targets[arc]
            place = self.first_arcs[state]
        cdef list path = []
        while step != NONE:
            path.append((<Step*>self.steps.data)[step].arc)
            step = (<Step*>self.steps.data)[step].earlier
        path.reverse()
        return top.cost, path
