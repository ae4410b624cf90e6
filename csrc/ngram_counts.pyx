"""Counts n-grams by sorting places in the text, with one counting sort for each order."""

include "containers.pxi"


cdef int32_t[::1] _sorted_by(const int32_t[::1] places, const int32_t* keys, Py_ssize_t num_keys):
    """A stable sort by `keys[place]`, which drops the places whose key is negative."""
    cdef int32_t[::1] starts = np.zeros(num_keys + 1, np.int32), ordered
    cdef Py_ssize_t i
    cdef int32_t key
    for i in range(places.shape[0]):
        key = keys[places[i]]
        starts[key + 1] += key >= 0
    for i in range(num_keys):
        starts[i + 1] += starts[i]
    ordered = np.empty(starts[num_keys], np.int32)
    for i in range(places.shape[0]):
        key = keys[places[i]]
        if key >= 0:
            ordered[starts[key]] = places[i]
            starts[key] += 1
    return ordered


def count_ngrams(const int32_t[::1] tokens, Py_ssize_t num_words, int32_t begin, int order):
    """For each order from 2 that has any, its n-grams as rows of (prefix, word, suffix, count).

    Rows are sorted. A prefix or a suffix is a row number in the order below, or for a bigram a
    word. `tokens` starts with `begin`, which is found only at the start of an n-gram.
    """
    if not len(tokens) or tokens[0] != begin or np.min(tokens) < 0 or np.max(tokens) >= num_words:
        raise ValueError("the tokens are not a text")
    cdef int32_t[::1] ordered, following, ending = np.array(tokens)  # the n-gram that ends here
    cdef int32_t[::1] by_word = _sorted_by(
        np.flatnonzero(np.not_equal(tokens, begin)).astype(np.int32), &tokens[0], num_words
    )
    cdef Py_ssize_t i, place, size = num_words
    cdef int32_t* row
    cdef Vector rows
    levels = []
    for _ in range(1, order):
        ordered = _sorted_by(by_word, &ending[0] - 1, size)
        if not ordered.shape[0]:
            break
        rows, row, following = Vector("4i4"), NULL, np.full(len(tokens), -1, np.int32)
        with nogil:
            for i in range(ordered.shape[0]):
                place = ordered[i]
                if row == NULL or row[0] != ending[place - 1] or row[2] != ending[place]:
                    row = <int32_t*>rows.push()
                    row[0], row[1] = ending[place - 1], tokens[place]
                    row[2], row[3] = ending[place], 0
                row[3] += 1
                following[place] = rows.size - 1
            allow_interrupt()
        levels.append(rows.array())
        ending, size = following, rows.size
    return levels
