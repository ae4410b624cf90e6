"""Composes a word lattice with an n-gram model, looked up exactly."""

include "containers.pxi"
include "ngrams.pxi"
include "word_arcs.pxi"

cdef enum:
    NONE = -1


def rescore(
    const WordArc[::1] arcs,
    Py_ssize_t num_states,
    const Ngram[::1] nodes,
    const int32_t[::1] lm_words,
    int32_t start,
    int32_t end_word,
    Py_ssize_t max_arcs,
):
    """(arcs with the model's `lm_cost`, the input state behind each state).

    A state is split once for each history that reaches it. `lm_words` maps the lattice's words to
    the model's, and `end_word`, unless it is negative, ends every path.
    """
    cdef Interner pairs = Interner()  # (state, history)
    cdef Vector result = Vector(WORD_ARC), states = Vector("i4")
    cdef Vector following = Vector("i4"), numbers = Vector("i4")
    cdef int32_t[::1] lists = np.full(num_states, NONE, np.int32)
    cdef Py_ssize_t state, first, last = 0, i
    cdef int32_t pair, history
    cdef WordArc* arc
    cdef double cost
    with nogil:
        lists[0] = pairs.add_pair(0, start)
        following.push_int(NONE)
        numbers.push_int(0)
        for state in range(num_states):
            first, pair = last, lists[state]
            while last < arcs.shape[0] and arcs[last].source == state:
                last += 1
            while pair != NONE and result.size <= max_arcs:
                numbers.ints()[pair] = states.size
                for i in range(first, last):
                    arc = <WordArc*>result.push()
                    arc[0] = arcs[i]
                    cost, history = 0, pairs.get(pair)[1]
                    if arc.word:
                        history = next_history(&nodes[0], history, lm_words[arc.word], &cost)
                    if arc.target == num_states - 1:
                        if end_word >= 0:
                            find_ngram(&nodes[0], history, end_word, &cost)
                        history = 0
                    arc.source, arc.lm_cost = states.size, cost
                    arc.target = pairs.add_pair(arc.target, history)
                    if arc.target == following.size:
                        following.push_int(lists[arcs[i].target])
                        numbers.push_int(0)
                        lists[arcs[i].target] = arc.target
                states.push_int(state)
                pair = following.ints()[pair]
        arc = <WordArc*>result.data
        for i in range(result.size):
            arc[i].target = numbers.ints()[arc[i].target]
    if result.size > max_arcs:
        raise LimitError(f"the rescored lattice would have more than {max_arcs:,} arcs")
    return result.array(), states.array()
