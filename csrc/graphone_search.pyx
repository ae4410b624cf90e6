"""The likeliest phones for a spelling, by a beam search of an n-gram model over graphones."""

include "containers.pxi"
include "ngrams.pxi"

from libc.math cimport exp, fabs, log1p

cdef struct Hypothesis:
    double cost
    int32_t history
    int32_t said  # a node of the tree of phone sequences
    int32_t previous  # the one before it at the same place, or -1

cdef struct Place:
    double best
    int32_t last


@cython.final
cdef class _Beam:
    """Paths that agree in place, history and phones are one hypothesis, with their summed mass."""

    cdef Interner keys, tree  # a node of the tree is (parent, phone)
    cdef Vector hypotheses, places, ranked

    def __cinit__(self, Py_ssize_t num_places):
        self.keys, self.tree = Interner(), Interner()
        self.hypotheses, self.places, self.ranked = Vector("V24"), Vector("V16"), Vector(PAIR)
        self.tree.add_pair(-1, -1)
        for _ in range(num_places):
            (<Place*>self.places.push())[0] = Place(INFINITY, -1)

    cdef inline Hypothesis* get(self, Py_ssize_t number) noexcept nogil:
        return <Hypothesis*>self.hypotheses.data + number

    cdef inline Place* place(self, Py_ssize_t number) noexcept nogil:
        return <Place*>self.places.data + number

    cdef int offer(self, int32_t at, int32_t history, int32_t said, double cost) except -1 nogil:
        cdef int32_t[3] key = [at, history, said]
        cdef int32_t number = self.keys.add(key, 3)
        cdef Place* place = self.place(at)
        cdef Hypothesis* old
        if number == self.hypotheses.size:
            (<Hypothesis*>self.hypotheses.push())[0] = Hypothesis(cost, history, said, place.last)
            place.last = number
        else:
            old = self.get(number)
            old.cost = min(cost, old.cost) - log1p(exp(-fabs(cost - old.cost)))
        place.best = min(place.best, self.get(number).cost)
        return 0

    cdef Py_ssize_t rank(self, int32_t at, Py_ssize_t width, double beam) except -1 nogil:
        """Put the survivors at one place in `ranked`, best first, and return their number."""
        cdef int32_t number = self.place(at).last
        cdef double excess
        self.ranked.size = 0
        while number >= 0:
            excess = self.get(number).cost - self.place(at).best
            if excess <= beam:
                (<Pair*>self.ranked.push())[0] = Pair(<uint64_t>(excess * 1e9), number)
            number = self.get(number).previous
        sort_pairs(<Pair*>self.ranked.data, self.ranked.size)
        return min(width, self.ranked.size)

    cdef inline Hypothesis survivor(self, Py_ssize_t rank) noexcept nogil:
        return self.get((<Pair*>self.ranked.data)[rank].value)[0]


@cython.final
cdef class GraphoneSearch:
    """Over sound `nodes`, whose word w says `phones[offsets[w]:offsets[w + 1]]`. Thread-safe."""

    cdef const Ngram[::1] nodes
    cdef const int32_t[::1] phones, offsets
    cdef int32_t begin, end

    def __init__(self, nodes, phones, offsets, int32_t begin, int32_t end):
        self.nodes, self.phones, self.offsets = nodes, phones, offsets
        self.begin, self.end = begin, end
        if len(offsets) != self.nodes[1].first_child or (np.diff(offsets) < 0).any():
            raise ValueError("the graphones do not fit the n-grams")
        if offsets[0] or offsets.max() > len(phones):
            raise ValueError("the graphones do not fit their phones")
        if not 0 <= min(begin, end) <= max(begin, end) < len(offsets) - 1:
            raise ValueError("the n-grams lack a start or an end")

    def run(self, const int32_t[:, :, ::1] choices, Py_ssize_t width, double beam):
        """{phones: cost} for the best `width` sequences that are not empty, best first.

        The words `range(*choices[i, k])` spell the k + 1 letters from letter i on.
        """
        cdef Py_ssize_t length = choices.shape[0], at, rank, k, i, work = 0
        if choices.shape[2] != 2 or np.min(choices) < 0 or np.max(choices) >= len(self.offsets):
            raise IndexError("the model has no such graphone")
        cdef const Ngram* nodes = &self.nodes[0]
        cdef _Beam search = _Beam(length + 2)
        cdef Hypothesis old
        cdef int32_t word, history, said
        cdef double cost
        with nogil:
            search.offer(0, 1 + self.begin, 0, 0)
            for at in range(length):
                for rank in range(search.rank(at, width, beam)):
                    old = search.survivor(rank)
                    for k in range(min(choices.shape[1], length - at)):
                        for word in range(choices[at, k, 0], choices[at, k, 1]):
                            count_work(&work, 1)
                            cost, said = old.cost, old.said
                            history = next_history(nodes, old.history, word, &cost)
                            if cost <= search.place(at + k + 1).best + beam:
                                for i in range(self.offsets[word], self.offsets[word + 1]):
                                    said = search.tree.add_pair(said, self.phones[i])
                                search.offer(at + k + 1, history, said, cost)
            for rank in range(search.rank(length, INT32_MAX, beam)):
                old = search.survivor(rank)
                if old.said:
                    find_ngram(nodes, old.history, self.end, &old.cost)
                    search.offer(length + 1, 0, old.said, old.cost)
        found = {}
        for rank in range(search.rank(length + 1, width, beam)):
            old, phones = search.survivor(rank), []
            while old.said:
                phones.append(search.tree.get(old.said)[1])
                old.said = search.tree.get(old.said)[0]
            found[tuple(phones[::-1])] = old.cost
        return found
