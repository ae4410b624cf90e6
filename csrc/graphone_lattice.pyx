"""Every way to cut spellings and their phones into pairs, summed or maximised over."""

include "containers.pxi"

cdef enum:
    MAX_SIDE = 16

cdef struct Edge:
    int32_t source
    int32_t target
    int32_t graphone

# Equal paths differ by rounding. The margin makes "ll" always fall the same way.
cdef double TIE = 1 + 1e-9


cdef _check_rows(values, offsets):
    if not len(offsets) or offsets[0] or offsets[len(offsets) - 1] != len(values):
        raise ValueError("the offsets do not span the values")
    if (np.diff(offsets) < 1).any():
        raise ValueError("a row is empty")


@cython.final
cdef class GraphoneLattice:
    """A cell is a number of letters and of phones used up. An edge is a graphone.

    `shapes` has rows of (letters, phones, first weight). Graphones are numbered as the first
    `expect`, which takes no weights, meets them. Edges are made again at each pass, so memory does
    not grow with the lexicon; those of no weight are left out, so later passes are quick.
    """

    cdef const int32_t[::1] letters, letter_offsets, phones, phone_offsets
    cdef const int32_t[:, ::1] shapes
    cdef const double[::1] priors
    cdef int reach  # the most phones for a letter
    cdef Interner graphones  # as (number of letters, letters, phones)
    cdef Vector weights, edges, forward, backward
    cdef Py_ssize_t work

    def __init__(self, letters, letter_offsets, phones, phone_offsets, shapes, priors):
        _check_rows(letters, letter_offsets)
        _check_rows(phones, phone_offsets)
        if len(letter_offsets) != len(phone_offsets) or shapes.shape != (len(priors), 2):
            raise ValueError("the arrays do not fit each other")
        if shapes[:, 0].min() < 1 or shapes.min() < 0 or shapes.max() > MAX_SIDE:
            raise ValueError("a shape is out of range")
        self.letters, self.letter_offsets = letters, letter_offsets
        self.phones, self.phone_offsets = phones, phone_offsets
        self.shapes, self.priors, self.reach = shapes, priors, shapes[:, 1].max()
        self.graphones, self.weights, self.edges = Interner(), Vector("f8"), Vector("3i4")
        self.forward, self.backward = Vector("f8"), Vector("f8")

    cdef double _expand(self, Py_ssize_t entry) except -1 nogil:
        """List one entry's edges in order, fill in `forward`, and return the sum over paths."""
        cdef const int32_t* letters = &self.letters[self.letter_offsets[entry]]
        cdef const int32_t* phones = &self.phones[self.phone_offsets[entry]]
        cdef int height = self.letter_offsets[entry + 1] - self.letter_offsets[entry]
        cdef int width = self.phone_offsets[entry + 1] - self.phone_offsets[entry] + 1
        cdef double* forward = <double*>self.forward.fill((height + 1) * width, 0)
        cdef int32_t[2 * MAX_SIDE + 1] key
        cdef int i, j, shape, down, across, source, target, graphone
        cdef double weight
        count_work(&self.work, self.forward.size)
        forward[0], self.edges.size = 1, 0
        for source in range(height * width):
            if forward[source] == 0:
                continue
            i, j = source // width, source % width
            for shape in range(self.shapes.shape[0]):
                down, across = self.shapes[shape, 0], self.shapes[shape, 1]
                if not 0 <= width - 1 - j - across <= (height - i - down) * self.reach:
                    continue
                key[0] = down
                memcpy(&key[1], letters + i, 4 * down)
                memcpy(&key[1 + down], phones + j, 4 * across)
                graphone = self.graphones.add(key, 1 + down + across)
                if graphone == self.weights.size:
                    (<double*>self.weights.push())[0] = self.priors[shape]
                weight = (<double*>self.weights.data)[graphone]
                if weight > 0:
                    target = source + down * width + across
                    forward[target] += forward[source] * weight
                    (<Edge*>self.edges.push())[0] = Edge(source, target, graphone)
        return forward[self.forward.size - 1]

    def set_weights(self, weights):
        self.weights.array()[:] = weights

    def expect(self):
        """How often each graphone is expected to occur."""
        cdef Vector counts = Vector("f8")
        cdef Py_ssize_t entry, i
        cdef double total, share
        cdef double* backward
        cdef Edge edge
        with nogil:
            for entry in range(self.letter_offsets.shape[0] - 1):
                total = self._expand(entry)
                while counts.size < self.weights.size:
                    (<double*>counts.push())[0] = 0
                if not 1e-300 < total < 1e300:
                    continue
                backward = <double*>self.backward.fill(self.forward.size, 0)
                backward[self.forward.size - 1] = 1 / total
                for i in range(self.edges.size - 1, -1, -1):
                    edge = (<Edge*>self.edges.data)[i]
                    share = (<double*>self.weights.data)[edge.graphone] * backward[edge.target]
                    backward[edge.source] += share
                    share *= (<double*>self.forward.data)[edge.source]
                    (<double*>counts.data)[edge.graphone] += share
        return counts.array()

    def best_paths(self):
        """The graphones of each entry that has a path, end to end, with -1 after each entry."""
        cdef Vector paths = Vector("i4"), choices = Vector("3i4")
        cdef Py_ssize_t entry, i, cell, last
        cdef double weight
        cdef double* best
        cdef Edge* chosen
        cdef Edge edge
        with nogil:
            for entry in range(self.letter_offsets.shape[0] - 1):
                self._expand(entry)
                last = self.forward.size - 1
                best = <double*>self.backward.fill(last + 1, 0)
                chosen = <Edge*>choices.fill(last + 1, 0)
                best[last] = 1
                for i in range(self.edges.size - 1, -1, -1):
                    edge = (<Edge*>self.edges.data)[i]
                    weight = (<double*>self.weights.data)[edge.graphone] * best[edge.target]
                    if weight > best[edge.source] * TIE:
                        best[edge.source], chosen[edge.source] = weight, edge
                if best[0] > 0:
                    cell = 0
                    while cell != last:
                        paths.push_int(chosen[cell].graphone)
                        cell = chosen[cell].target
                    paths.push_int(-1)
        return paths.array()

    def table(self):
        """(values, offsets) of the graphones, each as its number of letters, letters and phones."""
        return self.graphones.values.array().copy(), self.graphones.starts.array().copy()
