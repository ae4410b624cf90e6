# The graph as the search reads it: one array of 12-byte arcs (docs/formats.md).
#
# A state is the index of its first arc. Its epsilon arcs come first, then its emitting arcs from
# the cheapest up; a state with no emitting arc gets one of infinite cost. Self-loops are implicit.

cdef struct PackedArc:
    uint32_t next  # the next state, and the flags below
    uint32_t label  # emitting: transition << column_bits | column. Epsilon: the next state's height
    float cost

PACKED_ARC = np.dtype([("next", "<u4"), ("label", "<u4"), ("cost", "<f4")])

cdef extern from *:
    """
    #define LAST 0x80000000u    /* the last arc of its state */
    #define EPSILON 0x40000000u
    #define STATE 0x3FFFFFFFu
    """
    const uint32_t LAST, EPSILON, STATE
