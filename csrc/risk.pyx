"""Aligns all the paths of a lattice with one sentence, by the edit-distance recursion.

The method is that of Xu, Povey, Mangu and Zhu, "Minimum Bayes Risk decoding and system combination
based on a recursion for edit distance" (2011). Here each state meets only a band of the sentence,
so that the work grows with the length of the utterance and not with its square.
"""

include "containers.pxi"
include "word_arcs.pxi"

cdef struct Vote:
    int32_t slot
    int32_t word
    double posterior
    double start
    double end

VOTE = np.dtype([
    ("slot", "i4"), ("word", "i4"), ("posterior", "f8"), ("start", "f8"), ("end", "f8"),
])

cdef enum:
    MATCH, SKIP_ARC, SKIP_SLOT

# Makes a word prefer an empty slot, where it is counted, to no slot.
cdef double UNPLACED = 1 + 1e-5
# Equally good alignments are common, and rounding must not choose among them.
cdef double TIE = 1e-9


@cython.final
cdef class Tally:
    cdef Interner names
    cdef Vector votes
    cdef int32_t[::1] latest

    cdef inline int add(
        self, int32_t slot, int32_t word, double mass, double start, double end
    ) except -1 nogil:
        cdef int32_t number = self.latest[2 * slot + (word != 0)]
        if number < 0 or (<Vote*>self.votes.data)[number].word != word:
            number = self.latest[2 * slot + (word != 0)] = self.names.add_pair(slot, word)
            if number == self.votes.size:
                (<Vote*>self.votes.push())[0] = Vote(slot, word, 0, 0, 0)
        cdef Vote* vote = <Vote*>self.votes.data + number
        vote.posterior += mass
        vote.start += mass * start
        vote.end += mass * end
        return 0


def align_paths(
    const WordArc[::1] arcs,
    const double[::1] posteriors,
    const int32_t[::1] frames,
    const int32_t[::1] slots,
    const int32_t[::1] lows,
    const int32_t[::1] highs,
):
    """The votes: how much probability puts each word, or 0, in each slot, and its mean frames.

    `slots` is the sentence, with 0 for an empty slot. On reaching a state, a path has passed from
    `lows` to `highs` slots: neither falls along an arc, the start's low is 0 and the end's high is
    all. Arcs of posterior 0 are left out; the rest must hold a whole path.
    """
    cdef Py_ssize_t i, q, last = frames.shape[0] - 1, low, high, passed, work = 0
    cdef int64_t[::1] rows = np.empty(last + 1, np.int64)
    cdef double[::1] masses = np.zeros(last + 1)
    cdef Vector table = Vector("f8"), choices = Vector("u1")
    cdef Tally tally = Tally()
    cdef const WordArc* arc
    cdef double* source
    cdef double* target
    cdef uint8_t* choice
    cdef double edits, other, weight, skip, flow
    tally.names, tally.votes = Interner(), Vector(VOTE)
    tally.latest = np.full(2 * slots.shape[0], -1, np.int32)
    with nogil:
        passed = 0
        for i in range(last + 1):
            rows[i] = passed - lows[i]
            passed += highs[i] - lows[i] + 1
        # Forward: the expected edits up to each state and slot, times the state's mass.
        source = <double*>table.fill(passed, 0)
        masses[0] = 1
        for q in range(highs[0]):
            source[q + 1] = source[q] + (slots[q] != 0)
        for i in range(arcs.shape[0]):
            arc = &arcs[i]
            if posteriors[i] == 0 or masses[arc.source] == 0:
                continue
            low, high, passed = lows[arc.source], highs[arc.source], lows[arc.target]
            source = <double*>table.data + rows[arc.source]
            target = <double*>table.data + rows[arc.target]
            choice = <uint8_t*>choices.room(highs[arc.target] - low + 1) - low
            choices.size += highs[arc.target] - low + 1
            count_work(&work, 1 + (highs[arc.target] - low) // 8)
            weight, skip = 1 / masses[arc.source], UNPLACED * (arc.word != 0)
            edits, choice[low] = weight * source[low] + skip, SKIP_ARC
            for q in range(low, highs[arc.target] + 1):
                if q > low:
                    edits, choice[q] = edits + (slots[q - 1] != 0), SKIP_SLOT
                    if q <= high:
                        other = weight * source[q] + skip
                        if other <= edits + TIE:
                            edits, choice[q] = other, SKIP_ARC
                    if q <= high + 1:
                        other = weight * source[q - 1] + (slots[q - 1] != arc.word)
                        if other <= edits + TIE:
                            edits, choice[q] = other, MATCH
                if q >= passed:
                    target[q] += posteriors[i] * edits
            masses[arc.target] += posteriors[i]

        # Backward: the probability that flows through each state and slot, along those choices.
        source = <double*>table.fill(table.size, 0)
        source[table.size - 1] = 1
        for i in range(arcs.shape[0] - 1, -1, -1):
            arc = &arcs[i]
            if posteriors[i] == 0 or masses[arc.source] == 0:
                continue
            low, passed = lows[arc.source], lows[arc.target]
            source = <double*>table.data + rows[arc.source]
            target = <double*>table.data + rows[arc.target]
            choices.size -= highs[arc.target] - low + 1
            choice = <uint8_t*>choices.data + choices.size - low
            count_work(&work, 1 + (highs[arc.target] - low) // 8)
            weight, flow = posteriors[i] / masses[arc.target], 0
            for q in range(highs[arc.target], low - 1, -1):
                if q >= passed:
                    flow += weight * target[q]
                if flow == 0:
                    continue
                if choice[q] == SKIP_SLOT:
                    tally.add(q - 1, 0, flow, frames[arc.target], frames[arc.target])
                    continue
                if choice[q] == MATCH:
                    tally.add(q - 1, arc.word, flow, frames[arc.source], frames[arc.target])
                source[q - (choice[q] == MATCH)] += flow
                flow = 0
        flow = 0
        for q in range(highs[0], 0, -1):
            flow += (<double*>table.data)[q]
            if flow:
                tally.add(q - 1, 0, flow, frames[0], frames[0])
    votes = tally.votes.array()
    votes["start"] /= votes["posterior"]
    votes["end"] /= votes["posterior"]
    return votes
