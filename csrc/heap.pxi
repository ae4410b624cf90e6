# A binary heap in a Vector("V16"), with the cheapest entry at index 0.

cdef struct HeapEntry:
    double cost
    int32_t first
    int32_t second


cdef inline int heap_push(Vector heap, double cost, int32_t first, int32_t second) except -1 nogil:
    cdef Py_ssize_t place = heap.size
    heap.push()
    cdef HeapEntry* entries = <HeapEntry*>heap.data
    while place and cost < entries[(place - 1) // 2].cost:
        entries[place] = entries[(place - 1) // 2]
        place = (place - 1) // 2
    entries[place] = HeapEntry(cost, first, second)
    return 0


cdef inline HeapEntry heap_pop(Vector heap) noexcept nogil:
    cdef HeapEntry* entries = <HeapEntry*>heap.data
    cdef HeapEntry top = entries[0]
    cdef Py_ssize_t place = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        child += child + 1 < heap.size and entries[child + 1].cost < entries[child].cost
        if entries[heap.size].cost <= entries[child].cost:
            break
        entries[place] = entries[child]
        place, child = child, 2 * child + 1
    entries[place] = entries[heap.size]
    return top
