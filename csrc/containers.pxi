# Growable arrays and hash tables that work without the GIL. Included, so that they inline.

include "interrupts.pxi"

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, qsort, realloc
from libc.string cimport memcmp, memcpy, memmove, memset

import numpy as np

from wfst_asr.errors import LimitError

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*) noexcept nogil


cdef inline uint64_t mix(uint64_t value) noexcept nogil:
    value = (value ^ (value >> 32)) * 0x9E3779B97F4A7C15ULL
    value = (value ^ (value >> 29)) * 0xBF58476D1CE4E5B9ULL
    return value ^ (value >> 32)


cdef inline uint64_t join(uint32_t high, uint32_t low) noexcept nogil:
    return (<uint64_t>high << 32) | low


@cython.final
cdef class Vector:
    """Items of one numpy dtype. Growing may move `data`."""

    cdef char* data
    cdef Py_ssize_t size, capacity, itemsize
    cdef object dtype

    def __cinit__(self, dtype):
        self.dtype = np.dtype(dtype)
        self.itemsize = self.dtype.itemsize
        self._grow(16)

    def __dealloc__(self):
        free(self.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size * self.itemsize, 0, flags)

    cdef int _grow(self, Py_ssize_t needed) except -1 nogil:
        if needed >= INT32_MAX:  # items are numbered in 32 bits everywhere
            with gil:
                raise LimitError("the job needs a table of more than 2**31 items")
        cdef Py_ssize_t capacity = max(needed, 2 * self.capacity)
        cdef char* data = <char*>realloc(self.data, capacity * self.itemsize)
        if data == NULL:
            with gil:
                raise MemoryError()
        self.data, self.capacity = data, capacity
        return 0

    cdef inline void* room(self, Py_ssize_t count) except NULL nogil:
        """Where `count` more items can be written. They do not count until `size` says so."""
        if unlikely(self.size + count > self.capacity):
            self._grow(self.size + count)
        return self.data + self.size * self.itemsize

    cdef inline void* push(self) except NULL nogil:
        cdef void* item = self.room(1)
        self.size += 1
        return item

    cdef inline int push_int(self, int32_t value) except -1 nogil:
        (<int32_t*>self.push())[0] = value
        return 0

    cdef inline int32_t* ints(self) noexcept nogil:
        return <int32_t*>self.data

    cdef inline void* fill(self, Py_ssize_t count, int byte) except NULL nogil:
        """Become `count` items, every byte of them `byte`."""
        self.size = 0
        memset(self.room(count), byte, count * self.itemsize)
        self.size = count
        return self.data

    cdef object array(self):
        """The items as a numpy array, with no copy: the vector must not change afterwards."""
        return np.frombuffer(self, self.dtype)


cdef struct Pair:
    uint64_t key
    int64_t value

PAIR = np.dtype([("key", "u8"), ("value", "i8")])


cdef inline bint precedes(Pair a, Pair b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.value < b.value))


cdef int _compare_pairs(const void* first, const void* second) noexcept nogil:
    cdef Pair a = (<Pair*>first)[0], b = (<Pair*>second)[0]
    return precedes(b, a) - precedes(a, b)


cdef inline void sort_pairs(Pair* pairs, Py_ssize_t count) noexcept nogil:
    """Sort by key, then by value. Most lists are short or nearly in order, and need no qsort."""
    cdef Py_ssize_t i, j
    cdef Pair pair
    for i in range(1, count):
        pair, j = pairs[i], i
        while j and precedes(pair, pairs[j - 1]):
            pairs[j] = pairs[j - 1]
            j -= 1
        pairs[j] = pair
        if i - j > 96:
            qsort(pairs, count, sizeof(Pair), _compare_pairs)
            return


@cython.final
cdef class Interner:
    """Numbers sequences of 32-bit integers 0, 1, 2 ... in the order that they are first seen."""

    cdef Vector values, starts
    cdef uint64_t* slots  # hash << 32 | number + 1, or 0 where free
    cdef object slot_array
    cdef uint64_t mask
    cdef Py_ssize_t size

    def __cinit__(self):
        self.values, self.starts = Vector("i4"), Vector("i4")
        self.starts.push_int(0)
        self._rehash(256)

    cdef int _rehash(self, uint64_t capacity) except -1 with gil:
        # numpy asks for huge pages, which halves the cost of a probe in a large table.
        array = np.zeros(capacity, np.uint64)
        cdef uint64_t[::1] slots = array
        cdef uint64_t i, place
        for i in range(self.mask + 1 if self.slots else 0):
            if self.slots[i]:
                place = (self.slots[i] >> 32) & (capacity - 1)
                while slots[place]:
                    place = (place + 1) & (capacity - 1)
                slots[place] = self.slots[i]
        self.slot_array, self.slots, self.mask = array, &slots[0], capacity - 1
        return 0

    cdef inline int32_t* get(self, Py_ssize_t number) noexcept nogil:
        """A sequence's values. They may move at the next `add`."""
        return self.values.ints() + self.starts.ints()[number]

    cdef inline Py_ssize_t length(self, Py_ssize_t number) noexcept nogil:
        return self.starts.ints()[number + 1] - self.starts.ints()[number]

    cdef inline int32_t add(self, const void* sequence, Py_ssize_t length) except -1 nogil:
        cdef uint64_t code = length, place
        cdef Py_ssize_t i
        cdef int32_t number
        for i in range(length):
            code = ((code ^ (code >> 31)) + (<const uint32_t*>sequence)[i]) * 0x9E3779B97F4A7C15ULL
        code = mix(code) >> 32
        place = code & self.mask
        while self.slots[place]:
            if self.slots[place] >> 32 == code:
                number = <uint32_t>self.slots[place] - 1
                if self.length(number) == length and not memcmp(
                    self.get(number), sequence, 4 * length
                ):
                    return number
            place = (place + 1) & self.mask
        memcpy(self.values.room(length), sequence, 4 * length)
        self.values.size += length
        self.starts.push_int(self.values.size)
        self.size += 1
        self.slots[place] = join(code, self.size)
        if <uint64_t>self.size * 3 > self.mask * 2:
            self._rehash(2 * (self.mask + 1))
        return self.size - 1

    cdef inline int32_t add_pair(self, int32_t first, int32_t second) except -1 nogil:
        cdef int32_t[2] pair = [first, second]
        return self.add(pair, 2)


cdef enum:
    LONG_QUEUE = 1 << 30


@cython.final
cdef class Queues:
    """Queues of labels, each named by one integer: 0 is empty, and a lone label is itself."""

    cdef Interner links  # longer queues, as (first label, the rest)

    def __cinit__(self):
        self.links = Interner()

    cdef inline int32_t head(self, int32_t queue) noexcept nogil:
        return queue if queue < LONG_QUEUE else self.links.get(queue - LONG_QUEUE)[0]

    cdef inline int32_t tail(self, int32_t queue) noexcept nogil:
        return 0 if queue < LONG_QUEUE else self.links.get(queue - LONG_QUEUE)[1]

    cdef inline int32_t append(self, int32_t queue, int32_t label) except -1 nogil:
        return queue | label if queue == 0 or label == 0 else self._append(queue, label, 0)

    cdef int32_t _append(self, int32_t queue, int32_t label, int depth) except -1 nogil:
        if queue == 0:
            return label
        if depth > 1000:
            with gil:
                raise LimitError("word labels run more than 1000 words away from their phones")
        cdef int32_t rest = self._append(self.tail(queue), label, depth + 1)
        return LONG_QUEUE + self.links.add_pair(self.head(queue), rest)
