"""Token-passing beam search over a packed graph.

A token is the arc that it last crossed, less the cost: a state and a label. It can stay for another
frame on that label's self-loop, or go on along the state's arcs. Tokens of all frames are numbered
in one sequence, and every way of reaching one is recorded as a link, in topological order.

Whether an arc survives the beam is close to a coin toss, so the loops avoid branching on it: they
write every item and advance the count by the comparison. Costs are kept relative to each frame's
best token, so single precision holds for any length of speech.
"""

include "containers.pxi"
include "packed.pxi"
include "links.pxi"

cdef struct Link:
    int32_t source
    int32_t target
    int32_t arc  # LOOP for a self-loop
    float cost  # of arriving this way; the target's own cost is the least of these

cdef struct Candidate:
    uint64_t key
    int32_t source
    int32_t arc

cdef struct Departure:  # a token that still has arcs to try
    int32_t token
    uint32_t arc
    float cost

cdef struct Loop:
    int32_t column
    float cost

cdef enum:
    LOOP = -1
    BINS = 256
    LINKS_BETWEEN_SWEEPS = 1 << 19

cdef float BEAM_SLACK = 0.5  # added to a beam that max_active or min_active set, as Kaldi does


cdef inline uint64_t key_of(const PackedArc* arc) noexcept nogil:
    return join(arc.label, arc.next & ~LAST)


cdef inline uint32_t slot_of(uint64_t key, int shift) noexcept nogil:
    return (key * 0x9E3779B97F4A7C15ULL) >> shift


cdef inline float greatest(const float* values, Py_ssize_t count) noexcept nogil:
    cdef float[16] tops
    cdef float top = -INFINITY
    cdef Py_ssize_t i = 0, lane
    for lane in range(16):
        tops[lane] = -INFINITY
    while i + 16 <= count:
        for lane in range(16):
            tops[lane] = max(tops[lane], values[i + lane])
        i += 16
    for lane in range(count - i):
        top = max(top, values[i + lane])
    for lane in range(16):
        top = max(top, tops[lane])
    return top


@cython.final
cdef class Search:
    """One search at a time, fed any number of frames at once. It reuses its memory."""

    cdef const PackedArc[::1] arcs
    cdef const int32_t[::1] words, transitions, final_states
    cdef const float[::1] final_costs
    cdef const Loop[::1] loops
    cdef int column_bits
    cdef uint32_t max_height
    cdef float beam, lattice_beam, scale
    cdef Py_ssize_t max_active, min_active

    cdef Vector costs, links, offsets  # of the whole utterance
    cdef Vector keys  # of the newest frame, whose tokens start at `first`
    cdef Py_ssize_t first, next_sweep
    cdef float best, width  # the newest frame's least cost, and how far above it tokens were kept
    cdef float[::1] acoustic
    cdef Vector slots, candidates, arrivals, departures, branching, waiting, extras, numbers
    cdef int32_t[::1] levels
    cdef int slot_shift
    cdef readonly int64_t tokens_expanded

    def __cinit__(
        self, arcs, words, final_states, final_costs, transitions, loops, Py_ssize_t num_columns,
        int column_bits, uint32_t max_height, float beam, float lattice_beam, float scale,
        Py_ssize_t max_active, Py_ssize_t min_active,
    ):
        self.arcs, self.words, self.transitions, self.loops = arcs, words, transitions, loops
        self.final_states, self.final_costs = final_states, final_costs
        self.column_bits, self.max_height = column_bits, max_height
        self.beam, self.lattice_beam, self.scale = beam, lattice_beam, scale
        self.max_active, self.min_active = max_active, min(min_active, max_active)
        self.acoustic = np.empty(num_columns, np.float32)
        self.levels = np.full(max_height + 1, -1, np.int32)
        self.costs, self.links, self.offsets = Vector("f4"), Vector("V16"), Vector("f8")
        self.keys, self.slots, self.candidates = Vector("u8"), Vector("i4"), Vector("V16")
        self.arrivals, self.departures, self.branching = Vector("f4"), Vector("V12"), Vector("V12")
        self.waiting, self.extras, self.numbers = Vector(PAIR), Vector("f4"), Vector("i4")
        self.reset()

    def reset(self):
        """Start a new utterance."""
        self.costs.size = self.links.size = self.offsets.size = self.keys.size = self.first = 0
        (<float*>self.costs.push())[0] = self.best = 0
        (<uint64_t*>self.keys.push())[0] = join(self.max_height, EPSILON)
        self.width, self.next_sweep, self.tokens_expanded = self.beam, LINKS_BETWEEN_SWEEPS, 0
        self.slots.size = 0

    def advance(self, const float[:, ::1] scores):
        """Take in the log-likelihoods of more frames."""
        cdef Py_ssize_t frame
        if scores.shape[1] != self.acoustic.shape[0]:
            raise ValueError("the scores do not have one column for each of the graph's pdfs")
        with nogil:
            for frame in range(scores.shape[0]):
                self.step(&scores[frame, 0])
                if self.links.size > self.next_sweep:
                    self.forget_dead_ends()

    # One frame.

    cdef int step(self, const float* scores) except -1 nogil:
        cdef float cutoff = self.choose_cutoff(), limit
        cdef float top = greatest(scores, self.acoustic.shape[0]), scale = self.scale
        cdef float best = self.best
        cdef float* acoustic = &self.acoustic[0]
        cdef Py_ssize_t i
        for i in range(self.acoustic.shape[0]):  # none is below -best
            acoustic[i] = (top - scores[i]) * scale - best
        (<double*>self.offsets.push())[0] = best / <double>scale - top
        limit = self.stay(cutoff) + self.width
        self.cross_epsilons(cutoff)
        self.cross_arcs(limit)
        return self.merge()

    cdef float choose_cutoff(self) noexcept nogil:
        """The cost from which tokens are dropped. Sets `width` for the coming frame."""
        cdef const float* costs = <float*>self.costs.data + self.first
        cdef Py_ssize_t count = self.keys.size, inside = 0, i
        cdef float cutoff = self.best + self.beam, highest = self.best + self.width
        self.width = self.beam
        if count <= self.min_active:
            self.width = 4 * self.beam if self.min_active else self.beam
            return INFINITY
        for i in range(count):
            inside += costs[i] < cutoff
        if inside > self.max_active:
            cutoff = self.cost_of_rank(self.max_active, cutoff)
        elif inside < self.min_active and highest > cutoff:
            cutoff = max(cutoff, self.cost_of_rank(self.min_active, highest))
        else:
            return cutoff
        self.width = min(cutoff - self.best + BEAM_SLACK, 4 * self.beam)
        return cutoff

    cdef float cost_of_rank(self, Py_ssize_t rank, float highest) noexcept nogil:
        """About the cost that `rank` tokens are cheaper than, by histogram."""
        cdef const float* costs = <float*>self.costs.data + self.first
        cdef int32_t[BINS + 1] counts
        cdef float best = self.best, top = best, density
        cdef Py_ssize_t i, bin = 0
        if highest - best > 100:  # a beam this wide would put every token in the first bins
            highest = min(highest, greatest(costs, self.keys.size) + 1)
        density = BINS / max(highest - best, 1e-3)
        memset(counts, 0, sizeof(counts))
        for i in range(self.keys.size):
            counts[<int>min(<float>BINS, max(<float>0, (costs[i] - best) * density))] += 1
        rank -= counts[0]
        while bin + 1 < BINS and counts[bin + 1] <= rank:
            bin += 1
            rank -= counts[bin]
        return best + (bin + 1) / density

    cdef float stay(self, float cutoff) except? -1 nogil:
        """Offer each live token its self-loop, and list it to depart. Returns a good next cost."""
        cdef Py_ssize_t count = self.keys.size, i, live = 0, plain = 0, branching = 0
        self.candidates.size = self.arrivals.size = self.departures.size = self.branching.size = 0
        cdef Candidate* candidates = <Candidate*>self.candidates.room(count)
        cdef float* arrivals = <float*>self.arrivals.room(count)
        cdef Departure* departures = <Departure*>self.departures.room(count)
        cdef Departure* branches = <Departure*>self.branching.room(count)
        cdef const uint64_t* keys = <uint64_t*>self.keys.data
        cdef const float* costs = <float*>self.costs.data + self.first
        cdef const float* acoustic = &self.acoustic[0]
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef const Loop* loops = &self.loops[0]
        cdef int bits = self.column_bits
        cdef int32_t first = self.first
        cdef uint32_t state, leader = 0
        cdef float cost, least = INFINITY, best = self.best
        cdef bint alive, epsilon
        cdef Loop loop
        if keys[0] & EPSILON:  # the start, which has no self-loop
            branches[0] = Departure(first, 0, costs[0])
            self.branching.size = 1
            return INFINITY
        for i in range(count):
            cost, state = costs[i], keys[i] & STATE
            loop = loops[keys[i] >> 32 >> bits]
            alive = cost < cutoff
            if unlikely(cost == best):
                leader = state
            departures[plain] = branches[branching] = Departure(first + i, state, cost)
            epsilon = (arcs[state].next & EPSILON) != 0
            plain += alive & (not epsilon)
            branching += alive & epsilon
            cost += loop.cost + acoustic[loop.column]
            least = min(least, cost)
            candidates[live] = Candidate(keys[i], first + i, LOOP)
            arrivals[live] = cost
            live += alive
        self.candidates.size = self.arrivals.size = live
        self.departures.size, self.branching.size = plain, branching
        self.tokens_expanded += live
        while True:
            if not arcs[leader].next & EPSILON:
                cost = best + arcs[leader].cost + acoustic[arcs[leader].label & ((1U << bits) - 1)]
                least = min(least, cost)
            if arcs[leader].next & LAST:
                return least
            leader += 1

    cdef int cross_epsilons(self, float cutoff) except -1 nogil:
        """Follow the epsilon arcs of the `branching` tokens, adding tokens to the same frame.

        New tokens leave in order of falling height, so each has its final cost by then.
        """
        cdef Py_ssize_t i
        cdef int64_t level = -1, place
        cdef Departure departure
        cdef Pair entry
        self.waiting.size = 0
        for i in range(self.branching.size):
            departure = (<Departure*>self.branching.data)[i]
            level = max(level, self.leave(departure, self.max_height, cutoff))
        while level >= 0:
            place, self.levels[level] = self.levels[level], -1
            while place >= 0:
                entry = (<Pair*>self.waiting.data)[place]
                departure = Departure(
                    entry.key,
                    (<uint64_t*>self.keys.data)[entry.key - self.first] & STATE,
                    (<float*>self.costs.data)[entry.key],
                )
                self.leave(departure, level, cutoff)
                place = entry.value
            level -= 1
        return 0

    cdef inline int64_t leave(
        self, Departure departure, uint32_t height, float cutoff
    ) except -2 nogil:
        """Cross a token's epsilons, and list it for its other arcs. Returns the top new height."""
        cdef const PackedArc* arc = &self.arcs[departure.arc]
        cdef int64_t level = -1
        cdef int32_t token
        cdef float cost
        cdef float* known
        while arc.next & EPSILON:
            cost = departure.cost + arc.cost
            if cost < cutoff and arc.label < height:  # heights fall, unless the file is damaged
                token = self.find_or_add(key_of(arc))
                known = <float*>self.costs.data + token
                if known[0] == INFINITY:
                    prefetch(&self.arcs[arc.next & STATE])
                    (<Pair*>self.waiting.push())[0] = Pair(token, self.levels[arc.label])
                    self.levels[arc.label] = self.waiting.size - 1
                    level = max(level, <int64_t>arc.label)
                known[0] = min(known[0], cost)
                (<Link*>self.links.push())[0] = Link(departure.token, token, departure.arc, cost)
            arc += 1
            departure.arc += 1
        (<Departure*>self.departures.push())[0] = departure
        return level

    cdef inline int32_t find_or_add(self, uint64_t key) except -1 nogil:
        if unlikely(2 * self.keys.size >= self.slots.size):
            self.index_tokens(self.keys.size)
        cdef int32_t* slots = self.slots.ints()
        cdef uint32_t slot = slot_of(key, self.slot_shift)
        while slots[slot] >= self.first:
            if (<uint64_t*>self.keys.data)[slots[slot] - self.first] == key:
                return slots[slot]
            slot = (slot + 1) & (self.slots.size - 1)
        slots[slot] = self.costs.size
        (<uint64_t*>self.keys.push())[0] = key
        (<float*>self.costs.push())[0] = INFINITY
        return slots[slot]

    cdef int index_tokens(self, Py_ssize_t expected) except -1 nogil:
        """Size the table from key to token. Entries below `first` are stale, and count as free."""
        cdef int bits = 10
        cdef uint32_t slot
        cdef Py_ssize_t i
        while (1LL << bits) < (8 if bits < 16 else 3) * expected:
            bits += 1
        cdef int32_t* slots = <int32_t*>self.slots.fill(1LL << bits, 0xFF)
        self.slot_shift = 64 - bits
        for i in range(self.keys.size):
            slot = slot_of((<uint64_t*>self.keys.data)[i], self.slot_shift)
            while slots[slot] >= 0:
                slot = (slot + 1) & (self.slots.size - 1)
            slots[slot] = self.first + i
        return 0

    cdef int cross_arcs(self, float limit) except -1 nogil:
        """Offer the departing tokens their emitting arcs, keeping what costs less than `limit`.

        Most states have an arc or two, and the end of so short a loop cannot be predicted. So each
        round tries one arc of every token, and keeps the tokens that have more worth trying.
        """
        cdef Departure* departures = <Departure*>self.departures.data
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef const float* acoustic = &self.acoustic[0]
        cdef uint32_t columns = (1U << self.column_bits) - 1
        cdef Py_ssize_t count = self.departures.size, i, kept, made
        cdef float cost, hopeless = limit + self.best
        cdef Candidate* candidates
        cdef float* arrivals
        cdef Departure departure
        cdef PackedArc arc
        while count:
            candidates = <Candidate*>self.candidates.room(count)
            arrivals = <float*>self.arrivals.room(count)
            kept = made = 0
            for i in range(count):
                departure = departures[i]
                arc = arcs[departure.arc]
                cost = departure.cost + arc.cost
                candidates[made] = Candidate(key_of(&arc), departure.token, departure.arc)
                departure.arc += 1
                departures[kept] = departure
                kept += (cost < hopeless) & (arc.next < LAST) & ((arc.next & EPSILON) == 0)
                if unlikely(arc.next & EPSILON):  # out of place: the file is damaged
                    continue
                cost += acoustic[arc.label & columns]
                arrivals[made] = cost
                made += cost < limit
            self.candidates.size += made
            self.arrivals.size += made
            count = kept
        return 0

    cdef int merge(self) except -1 nogil:
        """Turn the candidates within the beam into the next frame's tokens and links."""
        cdef Candidate* candidates = <Candidate*>self.candidates.data
        cdef float* arrivals = <float*>self.arrivals.data
        cdef Py_ssize_t i, count = 0, size = 0, recorded = 0, place
        cdef float best = INFINITY, limit, cost, known, lattice_beam = self.lattice_beam
        for i in range(self.candidates.size):
            best = min(best, arrivals[i])
        limit = best + self.width
        for i in range(self.candidates.size):
            cost = arrivals[i]
            candidates[count], arrivals[count] = candidates[i], cost
            count += cost < limit
        if count == 0 or not -1e30 < best < 1e30:
            with gil:
                raise DeadEnd(self.offsets.size - 1)

        self.first, self.best, self.keys.size = self.costs.size, best, 0
        if min(8 * count, 65536) > self.slots.size or 2 * count >= self.slots.size:
            self.index_tokens(count)
        cdef uint64_t* keys = <uint64_t*>self.keys.room(count + 1)
        cdef float* costs = <float*>self.costs.room(count + 1)
        cdef Link* links = <Link*>self.links.room(count)
        cdef int32_t* slots = self.slots.ints()
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef int32_t first = self.first
        cdef uint32_t slot, mask = self.slots.size - 1
        cdef int shift = self.slot_shift
        cdef Candidate candidate
        for i in range(count + 1):
            costs[i] = INFINITY
        for i in range(count):
            candidate, cost = candidates[i], arrivals[i]
            prefetch(arcs + (candidate.key & STATE))
            keys[size] = candidate.key  # a free slot leads here, and so always matches
            slot = slot_of(candidate.key, shift)
            place = min(<uint32_t>(slots[slot] - first), <uint32_t>size)
            while unlikely(keys[place] != candidate.key):
                slot = (slot + 1) & mask
                place = min(<uint32_t>(slots[slot] - first), <uint32_t>size)
            slots[slot] = first + place
            size += place == size
            known = costs[place]
            costs[place] = min(known, cost)
            links[recorded] = Link(candidate.source, first + place, candidate.arc, cost)
            recorded += cost <= known + lattice_beam
        self.keys.size = size
        self.costs.size += size
        self.links.size += recorded
        return 0

    # The lattice.

    cdef float* clear_extras(self) except NULL nogil:
        """For each token, how much dearer than the best path the best one through it is."""
        return <float*>self.extras.fill(self.costs.size, 0x7F)  # 3e38

    cdef Py_ssize_t sweep(self, float* extras) noexcept nogil:
        """Move the links within the lattice beam to the end of their array; return the first."""
        cdef Link* links = <Link*>self.links.data
        cdef const float* costs = <float*>self.costs.data
        cdef Py_ssize_t i, kept = self.links.size
        cdef float extra, beam = self.lattice_beam
        cdef Link link
        for i in range(self.links.size - 1, -1, -1):
            extra = extras[links[i].target]
            if unlikely(extra <= beam):
                link = links[i]
                extra += link.cost - costs[link.target]
                if extra <= beam:
                    extras[link.source] = min(extras[link.source], extra)
                    kept -= 1
                    links[kept] = link
        return kept

    cdef int forget_dead_ends(self) except -1 nogil:
        """Drop what cannot be in the lattice, whichever of the live tokens wins."""
        cdef float* extras = self.clear_extras()
        memset(extras + self.first, 0, self.keys.size * sizeof(float))
        cdef Py_ssize_t start = self.sweep(extras), i, size = 0
        cdef Link* links = <Link*>self.links.data
        cdef float* costs = <float*>self.costs.data
        cdef int32_t* numbers = <int32_t*>extras  # each is read once, and then takes its number
        for i in range(self.costs.size):
            if extras[i] <= self.lattice_beam:
                costs[size], numbers[i] = costs[i], size
                size += 1
        for i in range(start, self.links.size):
            links[i - start] = Link(
                numbers[links[i].source], numbers[links[i].target], links[i].arc, links[i].cost
            )
        self.links.size -= start
        self.costs.size, self.first = size, size - self.keys.size
        self.next_sweep = 2 * self.links.size + LINKS_BETWEEN_SWEEPS
        return self.index_tokens(self.keys.size)

    cdef float final_cost(self, uint64_t key) noexcept nogil:
        cdef Py_ssize_t low = 0, high = self.final_states.shape[0], middle
        cdef int32_t state = key & STATE
        while low < high:
            middle = (low + high) // 2
            if self.final_states[middle] == state:
                return self.final_costs[middle]
            if self.final_states[middle] < state:
                low = middle + 1
            else:
                high = middle
        return INFINITY

    cdef bint close(self, bint partial) except -1 nogil:
        """Link the newest tokens to one last token. False if none of them may end a path."""
        cdef int32_t end = self.costs.size
        cdef Py_ssize_t i
        cdef float cost, best = INFINITY
        for i in range(self.keys.size):
            cost = (<float*>self.costs.data)[self.first + i]
            if not partial:
                cost += self.final_cost((<uint64_t*>self.keys.data)[i])
            if cost < INFINITY:
                best = min(best, cost)
                (<Link*>self.links.push())[0] = Link(self.first + i, end, LOOP, cost)
        if best < INFINITY:
            (<float*>self.costs.push())[0] = best
        return best < INFINITY

    cdef int export(self, Py_ssize_t start, Vector result) except -1 nogil:
        """Renumber the surviving links' nodes, and split their costs."""
        cdef Link* links = <Link*>self.links.data + start
        cdef Py_ssize_t count = self.links.size - start, i, size = 0
        cdef const float* costs = <float*>self.costs.data
        cdef int32_t* numbers = <int32_t*>self.numbers.fill(self.costs.size, 0)
        cdef int32_t end = self.costs.size - 1, source, target, label
        cdef RawLink* raw
        cdef Link link
        for i in range(count - 1, -1, -1):  # a node's last incoming link fixes its place
            if numbers[links[i].target] == 0:
                size += 1
                numbers[links[i].target] = size
        numbers[0] = size + 1
        cdef int32_t* places = <int32_t*>self.slots.fill(3 * (size + 2), 0)
        cdef int32_t* frames = places + size + 2
        cdef int32_t* labels = frames + size + 2
        for i in range(count):
            places[size + 2 - numbers[links[i].source]] += 1
        for i in range(size + 1):
            places[i + 1] += places[i]
        result.fill(count, 0)
        for i in range(count):
            link = links[i]
            source, target = size + 1 - numbers[link.source], size + 1 - numbers[link.target]
            raw = <RawLink*>result.data + places[source]
            places[source] += 1
            raw.source, raw.target, frames[target] = source, target, frames[source]
            if link.target == end:
                raw.graph_cost = link.cost - costs[link.source]
                continue
            if link.arc == LOOP:
                label = labels[source]
                raw.transition, raw.graph_cost = -self.transitions[label], self.loops[label].cost
            else:
                raw.word, raw.graph_cost = self.words[link.arc], self.arcs[link.arc].cost
                if self.arcs[link.arc].next & EPSILON:
                    continue
                label = self.arcs[link.arc].label >> self.column_bits
                raw.transition = self.transitions[label]
            labels[target], frames[target] = label, frames[source] + 1
            raw.acoustic_cost = (
                (<double>link.cost - costs[link.source] - raw.graph_cost) / self.scale
                + (<double*>self.offsets.data)[frames[source]]
            )
        return 0

    def finish(self):
        """(the raw lattice, whether it ends in final states). Then starts a new utterance."""
        cdef Vector result = Vector(RAW_LINK)
        cdef Py_ssize_t i
        cdef float* extras
        cdef bint complete
        with nogil:
            self.branching.size = self.departures.size = 0
            for i in range(self.keys.size):
                (<Departure*>self.branching.push())[0] = Departure(
                    self.first + i,
                    (<uint64_t*>self.keys.data)[i] & STATE,
                    (<float*>self.costs.data)[self.first + i],
                )
            self.cross_epsilons(INFINITY)
            complete = self.close(False)
            if not complete:
                self.close(True)
            extras = self.clear_extras()
            extras[self.costs.size - 1] = 0
            self.export(self.sweep(extras), result)
        self.reset()
        return result.array(), complete


class DeadEnd(Exception):
    """No path of the graph goes on past the frame given."""
