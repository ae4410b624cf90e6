# A back-off n-gram model as a trie in one array. Node 0 is the empty history, and node 1 + w is
# the word w alone. Nodes are sorted by order, then parent, then word; one more node ends the array.

cdef struct Ngram:
    int32_t word
    float cost
    float backoff_cost
    int32_t first_child
    int32_t suffix  # the longest shorter n-gram with the same ending

NGRAM = np.dtype([
    ("word", "<i4"), ("cost", "<f4"), ("backoff_cost", "<f4"),
    ("first_child", "<i4"), ("suffix", "<i4"),
])


cdef inline int32_t find_ngram(
    const Ngram* nodes, int32_t history, int32_t word, double* cost
) noexcept nogil:
    """The longest n-gram that ends `history` + `word`. Adds the word's cost to `cost`."""
    cdef int32_t low, count, half
    while history:
        low = nodes[history].first_child
        count = nodes[history + 1].first_child - low
        while count > 1:
            half = count // 2
            low += half * (nodes[low + half].word <= word)
            count -= half
        if count and nodes[low].word == word:
            cost[0] += nodes[low].cost
            return low
        cost[0] += nodes[history].backoff_cost
        history = nodes[history].suffix
    cost[0] += nodes[1 + word].cost
    return 1 + word


cdef inline int32_t next_history(
    const Ngram* nodes, int32_t history, int32_t word, double* cost
) noexcept nogil:
    """Like find_ngram, but forgets the words that cannot matter to what follows."""
    history = find_ngram(nodes, history, word, cost)
    while (
        history
        and nodes[history].first_child == nodes[history + 1].first_child
        and nodes[history].backoff_cost == 0
    ):
        history = nodes[history].suffix
    return history
