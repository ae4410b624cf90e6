# The arcs of a word lattice. States are numbered in topological order, from the start to the one
# final state.

cdef struct WordArc:
    int32_t source
    int32_t target
    int32_t word  # 0 for silence
    float acoustic_cost
    float lm_cost
    float lexical_cost  # pronunciation, silence and HMM transitions
    int32_t first_run
    int32_t num_runs

WORD_ARC = np.dtype([
    ("source", "<i4"), ("target", "<i4"), ("word", "<i4"),
    ("acoustic_cost", "<f4"), ("lm_cost", "<f4"), ("lexical_cost", "<f4"),
    ("first_run", "<i4"), ("num_runs", "<i4"),
])

cdef double ROUNDING = 1e-3  # what sums of single-precision costs may be off by


cdef inline double total_cost(const WordArc* arc, double scale) noexcept nogil:
    return scale * arc.acoustic_cost + arc.lm_cost + arc.lexical_cost
