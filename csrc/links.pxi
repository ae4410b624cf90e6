# The raw lattice that the search hands on. Nodes are numbered in topological order, node 0 is the
# start, the last node is the only end, and links are sorted by source.

cdef struct RawLink:
    int32_t source
    int32_t target
    int32_t transition  # 0 takes no frame; -n is one more frame in the HMM state that n left
    int32_t word
    float graph_cost
    float acoustic_cost  # unscaled

RAW_LINK = np.dtype([
    ("source", "<i4"), ("target", "<i4"), ("transition", "<i4"), ("word", "<i4"),
    ("graph_cost", "<f4"), ("acoustic_cost", "<f4"),
])
