"""Composes a word lattice with a language model, exactly or within a beam."""

include "containers.pxi"
include "heap.pxi"
include "ngrams.pxi"
include "word_arcs.pxi"

from libc.math cimport exp, log

cdef enum:
    NONE = -1
    END = -1  # as a word: the end of the sentence

END_OF_SENTENCE = END

cdef double MAX_COST = 1e6  # of a word: a lattice holds no infinite costs

cdef struct Trie:
    const Ngram* nodes
    const int32_t* tokens
    const float* extra_costs
    int32_t end_token
    double end_cost

cdef struct Token:  # a state of the lattice together with a history
    double cost
    int32_t next  # at the same state
    int32_t number  # in the result


cdef class Scorer:
    """A language model whose histories are numbers."""

    cdef int32_t start

    cdef int32_t step(self, int32_t history, int32_t word, double* cost) except -1 nogil:
        """The next history. Adds the word's cost to `cost`."""
        return 0


cdef inline int32_t trie_step(
    const Trie* trie, int32_t history, int32_t word, double* cost
) noexcept nogil:
    if word != END:
        cost[0] += trie.extra_costs[word]
        return next_history(trie.nodes, history, trie.tokens[word], cost)
    cost[0] += trie.end_cost
    if trie.end_token >= 0:
        find_ngram(trie.nodes, history, trie.end_token, cost)
    return 0


@cython.final
cdef class TrieScorer(Scorer):
    """The sum of the probabilities from some `Component`s."""

    cdef object components  # they own what `tries` points to
    cdef Vector tries, scratch
    cdef Interner histories

    def __init__(self, components):
        cdef const Ngram[::1] nodes
        cdef const int32_t[::1] tokens
        cdef const float[::1] extra_costs
        self.components, self.histories = components, Interner()
        self.tries, self.scratch = Vector(f"V{sizeof(Trie)}"), Vector("i4")
        for nodes, tokens, extra_costs, start, end_token, end_cost in components:
            (<Trie*>self.tries.push())[0] = Trie(
                &nodes[0], &tokens[0], &extra_costs[0], end_token, end_cost
            )
            self.scratch.push_int(start)
        self.start = self.name_history()

    cdef inline int32_t name_history(self) except -1 nogil:
        if self.tries.size == 1:
            return self.scratch.ints()[0]
        return self.histories.add(self.scratch.data, self.tries.size)

    cdef int32_t step(self, int32_t history, int32_t word, double* cost) except -1 nogil:
        cdef Py_ssize_t i
        cdef double part, total = 0
        if self.tries.size == 1:
            return trie_step(<Trie*>self.tries.data, history, word, cost)
        for i in range(self.tries.size):
            part = 0
            self.scratch.ints()[i] = trie_step(
                <Trie*>self.tries.data + i, self.histories.get(history)[i], word, &part
            )
            total += exp(-part)
        cost[0] -= log(max(total, 1e-300))
        return self.name_history()


@cython.final
cdef class CallbackScorer(Scorer):
    """Asks `function(history, word)` for (cost, history), once for each pair. It starts at 0."""

    cdef object function
    cdef Interner asked
    cdef Vector costs, histories

    def __init__(self, function):
        self.function, self.asked = function, Interner()
        self.costs, self.histories = Vector("f8"), Vector("i4")

    cdef int32_t step(self, int32_t history, int32_t word, double* cost) except -1 nogil:
        cdef int32_t number = self.asked.add_pair(history, word)
        cdef double answer
        if number == self.costs.size:
            with gil:
                answer, history = self.function(history, word)
            (<double*>self.costs.push())[0] = answer
            self.histories.push_int(history)
        cost[0] += (<double*>self.costs.data)[number]
        return self.histories.ints()[number]


def compose(
    const WordArc[::1] arcs,
    const int32_t[::1] first_arcs,
    const int32_t[::1] order,
    const double[::1] costs,
    const double[::1] remaining,
    Scorer scorer,
    bint complete,
    double beam,
    Py_ssize_t max_histories,
    Py_ssize_t max_arcs,
):
    """(arcs with the model's `lm_cost`, the input state behind each state); None past `max_arcs`.

    A state is split once for each history that reaches it. States are visited in `order`, which is
    topological. A path is judged by its new cost so far plus its old cost (`costs`, `remaining`)
    from there on, against the best path that is waiting anywhere; that one always goes on, so
    some path reaches the end. Pruning leaves dead ends, and arcs whose target is -1.
    """
    cdef Py_ssize_t last = order.shape[0] - 1, rank, i, place, work = 0
    cdef Interner pairs = Interner()  # (state, history)
    cdef Vector result = Vector(WORD_ARC), states = Vector("i4"), tokens = Vector("V16")
    cdef Vector waiting = Vector("V16"), rivals = Vector("V16")
    cdef int32_t[::1] lists = np.full(last + 1, NONE, np.int32)
    cdef uint8_t[::1] visited = np.zeros(last + 1, np.uint8)
    cdef int32_t state, pair, history
    cdef WordArc* arc
    cdef Token* token
    cdef HeapEntry rival
    cdef double cost, limit = INFINITY
    cdef bint leads = False
    with nogil:
        lists[0] = pairs.add_pair(0, scorer.start)
        (<Token*>tokens.push())[0] = Token(0, NONE, NONE)
        heap_push(waiting, remaining[0], 0, 0)
        for rank in range(last + 1):
            state = order[rank]
            if beam < INFINITY:
                while visited[(<HeapEntry*>waiting.data).first]:
                    heap_pop(waiting)
                limit = (<HeapEntry*>waiting.data).cost + beam + ROUNDING
                leads = (<HeapEntry*>waiting.data).first == state
            visited[state], rivals.size, pair = True, 0, lists[state]
            while pair != NONE:
                heap_push(rivals, (<Token*>tokens.data)[pair].cost, pair, 0)
                pair = (<Token*>tokens.data)[pair].next
            for place in range(min(rivals.size, max_histories)):
                if result.size > max_arcs:
                    with gil:
                        return None
                count_work(&work, 1 + first_arcs[state + 1] - first_arcs[state])
                rival = heap_pop(rivals)
                (<Token*>tokens.data)[rival.first].number = states.size
                for i in range(first_arcs[state], first_arcs[state + 1]):
                    cost = costs[i] + remaining[arcs[i].target]
                    # Huge costs round by more than any margin, so the best way on is exempt.
                    if rival.cost + cost > limit and not (
                        leads and place == 0 and cost <= remaining[state]
                    ):
                        continue
                    arc = <WordArc*>result.push()
                    arc[0] = arcs[i]
                    cost, history = 0, pairs.get(rival.first)[1]
                    if arc.word:
                        history = scorer.step(history, arc.word, &cost)
                    if arc.target == last:
                        if complete:
                            scorer.step(history, END, &cost)
                        history = 0
                    cost = cost if cost < MAX_COST else MAX_COST
                    pair = pairs.add_pair(arc.target, history)
                    if pair == tokens.size:
                        (<Token*>tokens.push())[0] = Token(INFINITY, lists[arc.target], NONE)
                        lists[arc.target] = pair
                    arc.source, arc.target, arc.lm_cost = states.size, pair, cost
                    cost += rival.cost + costs[i] - arcs[i].lm_cost
                    token = <Token*>tokens.data + pair
                    if cost < token.cost:
                        token.cost = cost
                        if beam < INFINITY:
                            heap_push(waiting, cost + remaining[arcs[i].target], arcs[i].target, 0)
                states.push_int(state)
        arc = <WordArc*>result.data
        for i in range(result.size):
            arc[i].target = (<Token*>tokens.data)[arc[i].target].number
    return result.array(), states.array()
