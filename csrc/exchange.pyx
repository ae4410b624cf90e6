"""The exchange algorithm, which moves each word to the class that suits a class bigram best.

With f(n) = n log n, the log-likelihood is a constant, plus f of each pair of classes' count, less
twice f of each class's count. Moving a word changes only the pairs that its neighbours are in.
"""

include "containers.pxi"

from libc.math cimport log

cdef enum:
    TABLE_SIZE = 1 << 16

cdef double[TABLE_SIZE] TABLE
cdef int _n
for _n in range(1, TABLE_SIZE):
    TABLE[_n] = _n * log(_n)


cdef inline double f(int64_t n) noexcept nogil:
    return TABLE[n] if n < TABLE_SIZE else n * log(n)


@cython.final
cdef class Side:
    """What follows words and classes, or what precedes them."""

    cdef const int32_t[::1] offsets, neighbours, counts
    cdef int32_t[:, ::1] pairs  # [a neighbour's class, a word's class]
    cdef int32_t[::1] totals, touched  # for the word in hand: the count of each class beside it
    cdef Py_ssize_t num_touched
    cdef int32_t repeats  # of that word beside itself

    def __init__(self, words, neighbours, counts, classes):
        size, order = classes.max() + 1, np.argsort(words, stable=True)
        self.offsets = np.searchsorted(words[order], np.arange(len(classes) + 1)).astype(np.int32)
        self.neighbours, self.counts = neighbours[order], counts[order]
        pairs = np.bincount(classes[neighbours] * size + classes[words], counts, size * size)
        self.pairs = pairs.astype(np.int32).reshape(size, size)
        self.totals, self.touched = np.zeros((2, size), np.int32)

    cdef void gather(self, Py_ssize_t word, const int32_t* classes) noexcept nogil:
        cdef Py_ssize_t i, other
        for i in range(self.num_touched):
            self.totals[self.touched[i]] = 0
        self.num_touched = self.repeats = 0
        for i in range(self.offsets[word], self.offsets[word + 1]):
            if self.neighbours[i] == word:
                self.repeats = self.counts[i]
                continue
            other = classes[self.neighbours[i]]
            if not self.totals[other]:
                self.touched[self.num_touched] = other
                self.num_touched += 1
            self.totals[other] += self.counts[i]

    cdef void add(self, Side opposite, Py_ssize_t home, int32_t sign) noexcept nogil:
        cdef Py_ssize_t i, other
        for i in range(self.num_touched):
            other = self.touched[i]
            self.pairs[other, home] += sign * self.totals[other]
            opposite.pairs[home, other] += sign * self.totals[other]
        self.pairs[home, home] += sign * self.repeats

    cdef void add_gains(self, double* gains) noexcept nogil:
        """For joining each class, from the pairs of that class with another."""
        cdef Py_ssize_t i, home, other
        cdef const int32_t* row
        cdef int64_t total
        cdef double kept
        for i in range(self.num_touched):
            other = self.touched[i]
            row, total, kept = &self.pairs[other, 0], self.totals[other], gains[other]
            for home in range(self.pairs.shape[1]):
                gains[home] += f(row[home] + total) - f(row[home])
            gains[other] = kept


def exchange(bigrams, initial, Py_ssize_t num_fixed, int max_passes):
    """Better classes than `initial`, from int32 rows of (word, next word, count), each pair once.

    Classes below `num_fixed` neither gain nor lose words. No class is emptied.
    """
    result = np.array(initial, np.int32)
    if bigrams.min() < 0 or bigrams[:, 2].min() < 1 or result.min() < 0:
        raise ValueError("words, counts and classes must not be negative")
    first, second, count = bigrams.T
    cdef Side after = Side(first, second, count, result)
    cdef Side before = Side(second, first, count, result)
    frequencies = np.bincount(second, count, len(result)).astype(np.int64)
    cdef const int64_t[::1] uses = frequencies, order = np.argsort(-frequencies, stable=True)
    cdef int64_t[::1] sizes = np.bincount(result, frequencies).astype(np.int64)
    cdef int32_t[::1] classes = result
    cdef double[::1] gains = np.zeros(sizes.shape[0])
    cdef Py_ssize_t i, word, home, best, moved, work = 0
    cdef int64_t own, added
    with nogil:
        for _ in range(max_passes):
            moved = 0
            for i in range(order.shape[0]):
                word = order[i]
                best = classes[word]
                if best < num_fixed or sizes[best] == uses[word]:
                    continue
                after.gather(word, &classes[0])
                before.gather(word, &classes[0])
                after.add(before, best, -1)
                before.add(after, best, -1)
                sizes[best] -= uses[word]
                for home in range(num_fixed, sizes.shape[0]):
                    own = after.pairs[home, home]
                    added = after.totals[home] + before.totals[home] + after.repeats
                    gains[home] = 2 * (f(sizes[home]) - f(sizes[home] + uses[word]))
                    if added:
                        gains[home] += f(own + added) - f(own)
                after.add_gains(&gains[0])
                before.add_gains(&gains[0])
                gains[best] += 1e-6  # so that rounding moves nothing
                for home in range(num_fixed, sizes.shape[0]):
                    if gains[home] > gains[best]:
                        best = home
                after.add(before, best, 1)
                before.add(after, best, 1)
                sizes[best] += uses[word]
                moved += best != classes[word]
                classes[word] = best
                count_work(&work, 1 + sizes.shape[0] * min(uses[word], sizes.shape[0]) // 16)
            if moved <= order.shape[0] // 200:
                break
    return result
