"""Token-passing beam search over a packed graph.

A token is the arc that it last crossed, less the cost: a state and a label. It can stay for another
frame on that label's self-loop, or go on along the state's arcs. Tokens of all frames are numbered
in one sequence, and every way of reaching one is recorded as a link, in topological order.
Beams compare a token's prospect: its cost plus the acoustic look-ahead.

Whether an arc survives the beam is close to a coin toss, so the loops avoid branching on it: they
write every item and advance the count by the comparison. Costs are kept relative to each frame's
best token, so single precision holds for any length of speech.
"""

include "containers.pxi"
include "packed.pxi"
include "links.pxi"
include "lookahead.pxi"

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
    float outlook  # the least that the acoustics of any of them, look-ahead included, can add

cdef struct Waiting:  # a token made by an epsilon, in the list of its height
    int32_t token
    int32_t next
    float outlook

cdef struct Acoustics:  # of one frame
    const float* scores
    const uint8_t* ahead
    const uint8_t* onward
    float scale
    float step
    float top  # the best score
    float base  # taken off every cost, to keep costs small

cdef struct Loop:
    int32_t column
    float cost

cdef enum:
    LOOP = -1
    BINS = 256
    FEW_TOKENS = 8
    LINKS_BETWEEN_SWEEPS = 1 << 19

cdef float BEAM_SLACK = 0.5  # added to a beam that max_active or min_active set, as Kaldi does


cdef inline float acoustic_cost(const Acoustics* frame, Py_ssize_t column) noexcept nogil:
    return (frame.top - frame.scores[column]) * frame.scale - frame.base


cdef inline float look_ahead(const Acoustics* frame, Py_ssize_t column) noexcept nogil:
    return frame.ahead[column * WINDOW] * frame.step


cdef inline uint64_t key_of(const PackedArc* arc) noexcept nogil:
    return join(arc.label, arc.next & ~LAST)


cdef inline uint32_t slot_of(uint64_t key, int shift) noexcept nogil:
    return (key * 0x9E3779B97F4A7C15ULL) >> shift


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
    cdef Vector keys, prospects  # of the newest frame, whose tokens start at `first`
    cdef Py_ssize_t first, next_sweep
    cdef float best, width  # the newest frame's least prospect, and how far above it tokens lie
    cdef float limit  # the prospect below which a candidate for the coming frame is kept
    cdef Lookahead lookahead
    cdef float[:, ::1] held  # the scores of frames that wait for those after them
    cdef Py_ssize_t num_held
    cdef Vector slots, candidates, arrivals, departures, branching, waiting, extras, numbers
    cdef int32_t[::1] levels
    cdef int slot_shift
    cdef Py_ssize_t work

    def __cinit__(
        self, fst, float beam, float lattice_beam, float scale, Py_ssize_t max_active,
        Py_ssize_t min_active, int lookahead,
    ):
        self.arcs, self.words, self.loops = fst.arcs, fst.words, fst.loops
        self.final_states, self.final_costs = fst.final_states, fst.final_costs
        self.transitions, self.column_bits = fst.transitions, fst.column_bits
        self.max_height, self.levels = fst.max_height, np.empty(fst.max_height + 1, np.int32)
        self.beam, self.lattice_beam, self.scale = beam, lattice_beam, scale
        self.max_active, self.min_active = max_active, min(min_active, max_active)
        self.lookahead = Lookahead(
            fst.successor_offsets, fst.successors, len(fst.pdfs), lookahead, beam
        )
        self.held = np.empty((max(lookahead, 1), len(fst.pdfs)), np.float32)
        self.costs, self.links, self.offsets = Vector("f4"), Vector("V16"), Vector("f8")
        self.keys, self.prospects, self.slots = Vector("u8"), Vector("f4"), Vector("i4")
        self.candidates, self.arrivals = Vector("V16"), Vector("f4")
        self.departures, self.branching, self.waiting = Vector("V16"), Vector("V16"), Vector("V12")
        self.extras, self.numbers = Vector("f4"), Vector("i4")
        self.reset()

    def reset(self):
        """Start a new utterance."""
        self.costs.size = self.links.size = self.offsets.size = self.keys.size = self.first = 0
        (<float*>self.costs.push())[0] = self.best = 0
        (<uint64_t*>self.keys.push())[0] = join(self.max_height, EPSILON)
        self.width, self.next_sweep = self.beam, LINKS_BETWEEN_SWEEPS
        self.slots.size = self.num_held = 0
        self.levels[:] = -1

    def advance(self, const float[:, ::1] scores):
        """Take in the log-likelihoods of more frames."""
        cdef Py_ssize_t start = 0, count
        if scores.shape[1] != self.held.shape[1]:
            raise ValueError("the scores do not have one column for each of the graph's pdfs")
        self.work = 0
        with nogil:
            while start < scores.shape[0]:
                count = min(scores.shape[0] - start, WINDOW - self.num_held)
                self.take(&scores[start, 0], count, self.lookahead.depth)
                start += count

    cdef int take(self, const float* scores, Py_ssize_t count, Py_ssize_t hold) except -1 nogil:
        """Search the frames that were held and `count` new ones, but for the last `hold`."""
        cdef (const float*)[WINDOW] rows
        cdef float[WINDOW] tops
        cdef Py_ssize_t width = self.held.shape[1], frame, total = self.num_held + count
        cdef Py_ssize_t ready = max(total - hold, 0)
        cdef Acoustics acoustics
        for frame in range(total):
            if frame < self.num_held:
                rows[frame] = &self.held[frame, 0]
            else:
                rows[frame] = scores + (frame - self.num_held) * width
            tops[frame] = greatest(rows[frame], width)
        if ready:
            self.lookahead.compute(rows, tops, total, self.scale)
        for frame in range(ready):
            acoustics = Acoustics(
                rows[frame], self.lookahead.ahead + frame, self.lookahead.onward + frame,
                self.scale, self.lookahead.step, tops[frame], self.best,
            )
            self.step(acoustics)
            if self.links.size > self.next_sweep:
                self.forget_dead_ends()
            count_work(&self.work, 1 + self.keys.size + width // 16)
        self.num_held = total - ready
        for frame in range(self.num_held):
            memmove(&self.held[frame, 0], rows[ready + frame], width * sizeof(float))
        return 0

    # One frame.

    cdef int step(self, Acoustics frame) except -1 nogil:
        cdef float cutoff = INFINITY
        (<double*>self.offsets.push())[0] = frame.base / <double>frame.scale - frame.top
        self.candidates.size = self.arrivals.size = self.departures.size = 0
        if self.offsets.size == 1:  # the start has no self-loop
            (<Departure*>self.departures.push())[0] = Departure(0, 0, 0, 0)
            self.limit = INFINITY
        else:
            cutoff = self.choose_cutoff()
            self.limit = self.leaders_prospect(frame) + self.width
            self.stay(frame, cutoff)
        self.cross_epsilons(cutoff)
        self.cross_arcs(frame)
        return self.merge(frame)

    cdef float choose_cutoff(self) noexcept nogil:
        """The prospect from which tokens are dropped. Sets `width` for the coming frame."""
        cdef const float* prospects = <float*>self.prospects.data
        cdef Py_ssize_t count = self.keys.size, i
        cdef int32_t inside = 0
        cdef float cutoff = self.best + self.beam, highest = self.best + self.width
        self.width = self.beam
        if count <= self.min_active:
            self.width = 4 * self.beam
            return INFINITY
        for i in range(count):
            inside += prospects[i] < cutoff
        if inside > self.max_active:
            cutoff = self.prospect_of_rank(self.max_active, cutoff)
        elif inside < self.min_active and highest > cutoff:
            cutoff = max(cutoff, self.prospect_of_rank(self.min_active, highest))
        else:
            return cutoff
        self.width = min(cutoff - self.best + BEAM_SLACK, 4 * self.beam)
        return cutoff

    cdef float prospect_of_rank(self, Py_ssize_t rank, float highest) noexcept nogil:
        """About the prospect that `rank` tokens are better than, by histogram."""
        cdef const float* prospects = <float*>self.prospects.data
        cdef int32_t[BINS + 1] counts
        cdef float best = self.best, density
        cdef Py_ssize_t i, bin = 0
        if highest - best > 100:  # a beam this wide would put every token in the first bins
            highest = min(highest, greatest(prospects, self.keys.size) + 1)
        density = BINS / max(highest - best, 1e-3)
        memset(counts, 0, sizeof(counts))
        for i in range(self.keys.size):
            counts[<int>min(<float>BINS, max(<float>0, (prospects[i] - best) * density))] += 1
        rank -= counts[0]
        while bin + 1 < BINS and counts[bin + 1] <= rank:
            bin += 1
            rank -= counts[bin]
        return best + (bin + 1) / density

    cdef float leaders_prospect(self, Acoustics frame) noexcept nogil:
        """What the best token can do in this frame: a first guess at the frame's best."""
        cdef Py_ssize_t i = 0, column
        while i + 1 < self.keys.size and (<float*>self.prospects.data)[i] != self.best:
            i += 1
        cdef uint64_t key = (<uint64_t*>self.keys.data)[i]
        cdef const PackedArc* arc = &self.arcs[key & STATE]
        cdef Loop loop = self.loops[key >> 32 >> self.column_bits]
        cdef float least = (
            loop.cost + acoustic_cost(&frame, loop.column) + look_ahead(&frame, loop.column)
        )
        while True:
            if not arc.next & EPSILON:
                column = arc.label & ((1U << self.column_bits) - 1)
                least = min(
                    least, arc.cost + acoustic_cost(&frame, column) + look_ahead(&frame, column)
                )
            if arc.next & LAST:
                return (<float*>self.costs.data)[self.first + i] + least
            arc += 1

    cdef int stay(self, Acoustics frame, float cutoff) except -1 nogil:
        """Offer each live token its self-loop, and list those whose arcs are worth reading."""
        cdef Py_ssize_t count = self.keys.size, i, made = 0, leaving = 0
        cdef Candidate* candidates = <Candidate*>self.candidates.room(count)
        cdef float* arrivals = <float*>self.arrivals.room(count)
        cdef Departure* departures = <Departure*>self.departures.room(count)
        cdef const uint64_t* keys = <uint64_t*>self.keys.data
        cdef const float* costs = <float*>self.costs.data + self.first
        cdef const float* prospects = <float*>self.prospects.data
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef const Loop* loops = &self.loops[0]
        cdef int bits = 32 + self.column_bits
        cdef int32_t first = self.first
        cdef float cost, outlook, prospect, limit = self.limit
        cdef Py_ssize_t alive, leaves
        cdef uint64_t key
        cdef Loop loop
        for i in range(count):
            key, cost, alive = keys[i], costs[i], prospects[i] < cutoff
            loop = loops[key >> bits]
            outlook = frame.onward[<Py_ssize_t>loop.column * WINDOW] * frame.step - frame.base
            departures[leaving] = Departure(first + i, key & STATE, cost, outlook)
            leaves = alive & (cost + outlook < limit)
            leaving += leaves
            prefetch(arcs + (key & STATE & -leaves))
            cost += loop.cost + acoustic_cost(&frame, loop.column)
            prospect = cost + look_ahead(&frame, loop.column)
            candidates[made], arrivals[made] = Candidate(key, first + i, LOOP), cost
            made += alive & (prospect < limit)
        self.candidates.size = self.arrivals.size = made
        self.departures.size = leaving
        return 0

    cdef int cross_epsilons(self, float cutoff) except -1 nogil:
        """Follow the epsilon arcs of the departing tokens, adding tokens to the same frame.

        New tokens leave in order of falling height, so each has its final cost by then.
        """
        cdef Py_ssize_t i, plain = 0, branching = 0, epsilon
        cdef Departure* departures = <Departure*>self.departures.data
        cdef Departure* branches = <Departure*>self.branching.room(self.departures.size)
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef int64_t level = -1
        cdef int32_t place
        cdef Departure departure
        cdef Waiting entry
        for i in range(self.departures.size):
            departure = departures[i]
            epsilon = (arcs[departure.arc].next & EPSILON) != 0
            departures[plain] = branches[branching] = departure
            plain, branching = plain + 1 - epsilon, branching + epsilon
        self.departures.size, self.waiting.size = plain, 0
        for i in range(branching):
            level = max(level, self.leave(branches[i], self.max_height, cutoff))
        while level >= 0:
            place, self.levels[level] = self.levels[level], -1
            while place >= 0:
                entry = (<Waiting*>self.waiting.data)[place]
                departure = Departure(
                    entry.token,
                    (<uint64_t*>self.keys.data)[entry.token - self.first] & STATE,
                    (<float*>self.costs.data)[entry.token],
                    entry.outlook,
                )
                self.leave(departure, level, cutoff)
                place = entry.next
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
        cutoff = min(cutoff, self.limit - departure.outlook)
        while arc.next & EPSILON:
            cost = departure.cost + arc.cost
            if cost < cutoff and arc.label < height:  # heights fall, unless the file is damaged
                token = self.find_or_add(key_of(arc))
                known = <float*>self.costs.data + token
                if known[0] == INFINITY:
                    prefetch(&self.arcs[arc.next & STATE])
                    (<Waiting*>self.waiting.push())[0] = Waiting(
                        token, self.levels[arc.label], departure.outlook
                    )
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

    cdef int cross_arcs(self, Acoustics frame) except -1 nogil:
        """Offer the departing tokens their emitting arcs.

        Most states have an arc or two, and the end of so short a loop cannot be predicted. So each
        round tries one arc of every token, and keeps the tokens that have more worth trying.
        """
        cdef Departure* departures = <Departure*>self.departures.data
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef uint32_t columns = (1U << self.column_bits) - 1
        cdef Py_ssize_t count = self.departures.size, i, kept, made
        cdef float cost, prospect, limit = self.limit, width = self.width
        cdef Candidate* candidates
        cdef float* arrivals
        cdef Departure departure
        cdef PackedArc arc
        while count > FEW_TOKENS:
            candidates = <Candidate*>self.candidates.room(count)
            arrivals = <float*>self.arrivals.room(count)
            kept = made = 0
            for i in range(count):
                departure = departures[i]
                arc = arcs[departure.arc]
                prefetch(arcs + departure.arc + 5)
                if unlikely(arc.next & EPSILON):  # out of place: the file is damaged
                    continue
                cost = departure.cost + arc.cost
                candidates[made] = Candidate(key_of(&arc), departure.token, departure.arc)
                departure.arc += 1
                departures[kept] = departure
                kept += (cost + departure.outlook < limit) & (arc.next < LAST)
                cost += acoustic_cost(&frame, arc.label & columns)
                arrivals[made] = cost
                prospect = cost + look_ahead(&frame, arc.label & columns)
                made += prospect < limit
                limit = min(limit, prospect + width)
            self.candidates.size += made
            self.arrivals.size += made
            count = kept
        for i in range(count):
            limit = self.cross_rest(&frame, departures[i], limit)
        return 0

    cdef inline float cross_rest(
        self, const Acoustics* frame, Departure departure, float limit
    ) except? -1 nogil:
        """One token's remaining arcs, in a plain loop: few survive. Returns the new limit."""
        cdef const PackedArc* arcs = &self.arcs[0]
        cdef const PackedArc* arc = arcs + departure.arc
        cdef uint32_t columns = (1U << self.column_bits) - 1
        cdef float cost, arrival, prospect
        while not arc.next & EPSILON:
            cost = departure.cost + arc.cost
            arrival = cost + acoustic_cost(frame, arc.label & columns)
            prospect = arrival + look_ahead(frame, arc.label & columns)
            if unlikely(prospect < limit):
                (<Candidate*>self.candidates.push())[0] = Candidate(
                    key_of(arc), departure.token, arc - arcs
                )
                (<float*>self.arrivals.push())[0] = arrival
                limit = min(limit, prospect + self.width)
            if arc.next & LAST or not cost + departure.outlook < limit:
                break
            arc += 1
        return limit

    cdef int merge(self, Acoustics frame) except -1 nogil:
        """Turn the candidates into the next frame's tokens and links."""
        cdef const Candidate* candidates = <Candidate*>self.candidates.data
        cdef const float* arrivals = <float*>self.arrivals.data
        cdef Py_ssize_t i, count = self.candidates.size, size = 0, recorded = 0, place
        cdef float cost, known, lattice_beam = self.lattice_beam
        self.first, self.keys.size = self.costs.size, 0
        if min(8 * count, 65536) > self.slots.size or 2 * count >= self.slots.size:
            self.index_tokens(count)
        cdef uint64_t* keys = <uint64_t*>self.keys.room(count + 1)
        cdef float* costs = <float*>self.costs.room(count + 1)
        cdef Link* links = <Link*>self.links.room(count)
        cdef int32_t* slots = self.slots.ints()
        cdef int32_t first = self.first
        cdef uint32_t slot, mask = self.slots.size - 1
        cdef int shift = self.slot_shift
        cdef Candidate candidate
        for i in range(count + 1):
            costs[i] = INFINITY
        for i in range(count):
            candidate, cost = candidates[i], arrivals[i]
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
        return self.assess(frame)

    cdef int assess(self, Acoustics frame) except -1 nogil:
        """Find the new tokens' prospects, and the best of them."""
        cdef float* prospects = <float*>self.prospects.room(self.keys.size)
        cdef const float* costs = <float*>self.costs.data + self.first
        cdef const uint64_t* keys = <uint64_t*>self.keys.data
        cdef uint32_t columns = (1U << self.column_bits) - 1
        cdef float best = INFINITY
        cdef Py_ssize_t i
        for i in range(self.keys.size):
            prospects[i] = costs[i] + look_ahead(&frame, keys[i] >> 32 & columns)
            best = min(best, prospects[i])
        if not -1e30 < best < 1e30:
            with gil:
                raise DeadEnd(self.offsets.size - 1)
        self.best = best
        return 0

    def best_arcs(self):
        """The arcs of the path to the most promising token, newest first. -1 is a self-loop."""
        cdef Vector result = Vector("i4")
        cdef const Link* links = <Link*>self.links.data
        cdef const float* costs = <float*>self.costs.data
        cdef const float* prospects = <float*>self.prospects.data
        cdef Py_ssize_t i, token = self.first
        with nogil:
            while token + 1 < self.costs.size and prospects[token - self.first] != self.best:
                token += 1
            for i in range(self.links.size - 1, -1, -1):
                if unlikely(links[i].target == token) and links[i].cost <= costs[token]:
                    result.push_int(links[i].arc)
                    token = links[i].source
        return result.array()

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
            self.take(NULL, 0, 0)
            self.departures.size, self.limit = 0, INFINITY
            for i in range(self.keys.size):
                (<Departure*>self.departures.push())[0] = Departure(
                    self.first + i,
                    (<uint64_t*>self.keys.data)[i] & STATE,
                    (<float*>self.costs.data)[self.first + i],
                    0,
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
