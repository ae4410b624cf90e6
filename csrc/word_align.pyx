"""Turns a raw lattice into arcs that each span one word, or one silence, exactly.

Word labels lie before or after their words in a determinized graph, so boundaries come from the
phones: a speller, an automaton over phones, says where a word may end. Labels met early wait in a
queue. Where a word ends before its label, each label that lies ahead is tried, and is then owed.

One sweep carries, at each node, the best partial word from each boundary behind it.
"""

include "containers.pxi"
include "links.pxi"
include "word_arcs.pxi"

cdef enum Stage:
    INSIDE_PHONE
    BETWEEN_PHONES  # the word may end here, or go on
    AFTER_WORD  # the word must end before another phone begins
    BEFORE_WORD

cdef struct Partial:
    double graph_cost
    double acoustic_cost
    int32_t origin  # the boundary that the word began at
    int32_t labels  # a queue of labels seen early or, negated, of labels owed
    int32_t spelling  # the speller's state
    Stage stage
    int32_t run  # the newest entry of the trail
    int32_t next  # in its node's list

cdef struct Step:  # the trail: one entry each time that a partial word enters an HMM state
    int32_t previous
    int32_t transition
    int32_t frame

cdef struct Run:
    int32_t transition
    int32_t frames

cdef enum:
    NONE = -1
    UNSPELLED = -2
    UNNAMED = LONG_QUEUE - 1  # a word whose label lies past the end of an unfinished path

RUN = np.dtype([("transition", "<i4"), ("frames", "<i4")])
STEP = np.dtype(("<i4", 3))
ANY_WORD = 0xFFFFFFFF


cdef inline Py_ssize_t lower_bound(const uint64_t[::1] keys, uint64_t key) noexcept nogil:
    """The first place that holds `key` or more. A greatest key ends every table."""
    cdef Py_ssize_t low = 0, count = keys.shape[0], half
    while count > 1:
        half = count // 2
        low += half * (keys[low + half - 1] < key)
        count -= half
    return low


@cython.final
cdef class Aligner:
    cdef const RawLink[::1] links
    cdef const int32_t[::1] ended_phones, step_targets
    cdef const uint64_t[::1] step_keys, word_keys
    cdef const float[:, ::1] word_costs
    cdef int32_t[::1] offsets, frames, lists, stamps
    cdef double[::1] remaining  # the least cost from each node to the end
    cdef double scale, limit
    cdef bint complete
    cdef int32_t end, free_list, stamp, first_boundary
    cdef Py_ssize_t work
    cdef Queues queues
    cdef Vector partials, trail, here, arcs, frontier, ahead
    cdef Vector boundary_frames, boundary_labels, boundary_entries, boundary_costs, boundary_slots

    cdef inline double cost_of(self, const Partial* partial) noexcept nogil:
        return (
            (<double*>self.boundary_costs.data)[partial.origin]
            + partial.graph_cost
            + self.scale * partial.acoustic_cost
        )

    cdef int32_t boundary(
        self, int32_t node, int32_t labels, int32_t entry, double cost
    ) except -1 nogil:
        """`entry` is the speller's row for what ends here, on which the next cost depends."""
        cdef int32_t found
        cdef double* costs = <double*>self.boundary_costs.data
        for found in range(self.first_boundary, self.boundary_frames.size):
            if (
                self.boundary_labels.ints()[found] == labels
                and self.boundary_entries.ints()[found] == entry
            ):
                costs[found] = min(costs[found], cost)
                return found
        self.boundary_frames.push_int(self.frames[node])
        self.boundary_labels.push_int(labels)
        self.boundary_entries.push_int(entry)
        self.boundary_slots.push_int(NONE)
        (<double*>self.boundary_costs.push())[0] = cost
        return self.boundary_frames.size - 1

    cdef int gather(self, int32_t node) except -1 nogil:
        """Move a node's partial words to `here`, keeping the best of those that are alike."""
        cdef int32_t* slots = self.boundary_slots.ints()
        cdef int32_t index = self.lists[node], place, following
        cdef Partial* partial
        cdef Partial* rival
        self.here.size = 0
        while index != NONE:
            partial = <Partial*>self.partials.data + index
            place = slots[partial.origin]
            while place != NONE:
                rival = <Partial*>self.here.data + place
                if (
                    rival.labels == partial.labels
                    and rival.spelling == partial.spelling
                    and rival.stage == partial.stage
                ):
                    break
                place = rival.next
            if place == NONE:
                rival = <Partial*>self.here.push()
                rival[0] = partial[0]
                rival.next, slots[partial.origin] = slots[partial.origin], self.here.size - 1
            elif self.cost_of(partial) < self.cost_of(rival):
                rival.graph_cost, rival.acoustic_cost = partial.graph_cost, partial.acoustic_cost
                rival.run = partial.run
            following, partial.next = partial.next, self.free_list
            self.free_list, index = index, following
        for place in range(self.here.size):
            slots[(<Partial*>self.here.data)[place].origin] = NONE
        return 0

    cdef int follow(self, Partial partial, const RawLink* link) except -1 nogil:
        cdef int32_t phone, index
        cdef Py_ssize_t place
        if link.transition > 0:
            if partial.stage == AFTER_WORD:
                return 0
        elif partial.stage == BEFORE_WORD and partial.origin:  # that belongs to the last word
            return 0
        partial.graph_cost += link.graph_cost
        partial.acoustic_cost += link.acoustic_cost
        if self.cost_of(&partial) + self.remaining[link.target] > self.limit:
            return 0
        if link.word and partial.labels >= 0:
            partial.labels = self.queues.append(partial.labels, link.word)
        elif link.word:
            if self.queues.head(-partial.labels) != link.word:
                return 0
            partial.labels = -self.queues.tail(-partial.labels)
        if link.transition > 0:
            phone, partial.stage = self.ended_phones[link.transition], INSIDE_PHONE
            if phone:
                place = lower_bound(self.step_keys, join(partial.spelling, phone))
                if self.step_keys[place] != join(partial.spelling, phone):
                    return 0
                partial.spelling = self.step_targets[place]
                place = lower_bound(self.step_keys, join(partial.spelling, 0))
                partial.stage = (
                    BETWEEN_PHONES
                    if <int32_t>(self.step_keys[place] >> 32) == partial.spelling
                    else AFTER_WORD
                )
            (<Step*>self.trail.push())[0] = Step(
                partial.run, link.transition, self.frames[link.source]
            )
            partial.run = self.trail.size - 1
        if self.free_list == NONE:
            self.partials.push()
            index = self.partials.size - 1
        else:
            index = self.free_list
            self.free_list = (<Partial*>self.partials.data)[index].next
        partial.next, self.lists[link.target] = self.lists[link.target], index
        (<Partial*>self.partials.data)[index] = partial
        return 0

    cdef int look_ahead(self, int32_t node, int32_t owed) except -1 nogil:
        """List in `ahead` the labels that can come next, once those in `owed` have come."""
        cdef int32_t wanted, label
        cdef Py_ssize_t i, j
        self.ahead.size = 0
        self.ahead.push_int(node)
        while True:
            wanted, owed = self.queues.head(owed), self.queues.tail(owed)
            self.stamp += 1
            self.frontier.size = 0
            for i in range(self.ahead.size):
                self.frontier.push_int(self.ahead.ints()[i])
            self.ahead.size = 0
            while self.frontier.size:
                self.frontier.size -= 1
                node = self.frontier.ints()[self.frontier.size]
                if self.stamps[node] == self.stamp:
                    continue
                self.stamps[node] = self.stamp
                count_work(&self.work, 1 + self.ahead.size)
                if node == self.end and not self.complete and wanted in (0, UNNAMED):
                    self.ahead.push_int(node if wanted else UNNAMED)
                for i in range(self.offsets[node], self.offsets[node + 1]):
                    label = self.links[i].word
                    if label == 0:
                        self.frontier.push_int(self.links[i].target)
                    elif label == wanted:
                        self.ahead.push_int(self.links[i].target)
                    elif wanted == 0:
                        for j in range(self.ahead.size):
                            if self.ahead.ints()[j] == label:
                                break
                        else:
                            self.ahead.push_int(label)
            if wanted == 0:
                return 0

    cdef inline int32_t find_entry(self, int32_t spelling, int32_t word) noexcept nogil:
        """The speller's row for this word, spelled this way, or UNSPELLED."""
        cdef uint64_t key = join(spelling, word)
        cdef Py_ssize_t place = lower_bound(self.word_keys, key)
        if self.word_keys[place] != key and word:
            key = join(spelling, 0xFFFFFFFFU)
            place = lower_bound(self.word_keys, key)
        return place if self.word_keys[place] == key else UNSPELLED

    cdef int add_arc(
        self, const Partial* partial, int32_t node, int32_t word, int32_t entry, int32_t labels
    ) except -1 nogil:
        """`entry` is NONE for a word that was cut off, which L has not charged for."""
        cdef int32_t before = self.boundary_entries.ints()[partial.origin]
        cdef float cost = 0
        if node == self.end and not self.complete:
            labels = 0
        if entry == UNSPELLED or (node == self.end and labels):
            return 0
        if entry != NONE and word:
            cost = self.word_costs[entry, before != NONE and <uint32_t>self.word_keys[before] == 0]
        elif entry != NONE:
            cost = self.word_costs[entry if before == NONE else before, 2]
        before = self.boundary(
            node, labels, NONE if node == self.end else entry, self.cost_of(partial)
        )
        (<WordArc*>self.arcs.push())[0] = WordArc(
            partial.origin, before, word,
            partial.acoustic_cost, partial.graph_cost - cost, cost, partial.run, 0,
        )
        return 0

    cdef int end_word(self, const Partial* partial, int32_t node) except -1 nogil:
        cdef int32_t word, spelling = partial.spelling, labels = partial.labels
        cdef Py_ssize_t before = self.arcs.size, i
        if partial.stage == BETWEEN_PHONES or partial.stage == AFTER_WORD:
            self.add_arc(partial, node, 0, self.find_entry(spelling, 0), labels)
            if labels > 0:
                word = self.queues.head(labels)
                self.add_arc(
                    partial, node, word, self.find_entry(spelling, word), self.queues.tail(labels)
                )
            elif <int32_t>(
                self.word_keys[lower_bound(self.word_keys, join(spelling, 1))] >> 32
            ) == spelling:
                self.look_ahead(node, -labels)
                for i in range(self.ahead.size):
                    word = self.ahead.ints()[i]
                    self.add_arc(
                        partial, node,
                        0 if word == UNNAMED else word,
                        NONE if word == UNNAMED else self.find_entry(spelling, word),
                        -self.queues.append(-labels, word),
                    )
        if node == self.end and before == self.arcs.size:
            if not self.complete or partial.stage == BEFORE_WORD:  # cut off, or no frames at all
                word = self.queues.head(max(labels, 0)) if partial.run != NONE else 0
                self.add_arc(partial, node, word, NONE, labels)
        return 0

    cdef int visit(self, int32_t node) except -1 nogil:
        cdef Py_ssize_t i, j
        cdef bint phone_begins = False
        self.gather(node)
        self.first_boundary = self.boundary_frames.size
        for j in range(self.offsets[node], self.offsets[node + 1]):
            phone_begins |= self.links[j].transition > 0
        if phone_begins or node == self.end:
            for i in range(self.here.size):
                self.end_word(<Partial*>self.here.data + i, node)
        if node == 0:
            self.boundary(0, 0, NONE, 0)
        for i in range(self.first_boundary, self.boundary_frames.size):
            (<Partial*>self.here.push())[0] = Partial(
                0, 0, i, self.boundary_labels.ints()[i], 0, BEFORE_WORD, NONE, NONE
            )
        for j in range(self.offsets[node], self.offsets[node + 1]):
            count_work(&self.work, 1 + self.here.size)
            for i in range(self.here.size):
                self.follow((<Partial*>self.here.data)[i], &self.links[j])
        return 0


def align_words(
    const RawLink[::1] links, bint complete, ended_phones, speller, double scale, double beam,
    Py_ssize_t max_steps,
):
    """(arcs in order of target, each state's frame, the trail), or None past `max_steps`.

    `first_run` points into the trail until `spell_out` has run. There are no arcs if no path
    reaches the end.
    """
    cdef Aligner self = Aligner()
    cdef Py_ssize_t i, count = links.shape[0]
    cdef int32_t node = 0
    cdef const RawLink* link
    if not count:
        raise ValueError("there are no links")
    self.links, self.complete, self.scale = links, complete, scale
    self.ended_phones = ended_phones
    self.step_keys, self.step_targets, self.word_keys, self.word_costs = speller
    self.end, self.free_list, self.queues = links[count - 1].target, NONE, Queues()
    self.offsets, self.frames, self.stamps = np.zeros((3, self.end + 2), np.int32)
    self.lists = np.full(self.end + 1, NONE, np.int32)
    self.remaining = np.full(self.end + 1, INFINITY)
    self.partials, self.here = Vector(f"V{sizeof(Partial)}"), Vector(f"V{sizeof(Partial)}")
    self.trail, self.arcs = Vector(STEP), Vector(WORD_ARC)
    self.frontier, self.ahead, self.boundary_frames = Vector("i4"), Vector("i4"), Vector("i4")
    self.boundary_labels, self.boundary_slots = Vector("i4"), Vector("i4")
    self.boundary_entries, self.boundary_costs = Vector("i4"), Vector("f8")
    with nogil:
        self.remaining[self.end] = 0
        for i in range(count):
            self.offsets[links[i].source + 1] += 1
            self.frames[links[i].target] = self.frames[links[i].source] + (links[i].transition != 0)
            link = &links[count - 1 - i]
            self.remaining[link.source] = min(
                self.remaining[link.source],
                link.graph_cost + scale * link.acoustic_cost + self.remaining[link.target],
            )
        self.limit = self.remaining[0] + beam + ROUNDING
        for i in range(self.end + 1):
            self.offsets[i + 1] += self.offsets[i]
        while node <= self.end and self.trail.size + self.arcs.size <= max_steps:
            self.visit(node)
            node += 1
        if self.first_boundary == self.boundary_frames.size:
            self.arcs.size = 0
    if node <= self.end:
        return None
    return self.arcs.array(), self.boundary_frames.array(), self.trail.array()


def read_tokens(const int32_t[::1] ends, const int32_t[:, ::1] trail, const int32_t[::1] tokens):
    """The strings of tokens that lead to places in the trail, last first, less the negative ones.

    Returns (the number of each place's string, the distinct strings end to end, their offsets).
    """
    cdef Interner strings = Interner()
    cdef Vector string = Vector("i4"), numbers = Vector("i4"), offsets = Vector("i4")
    cdef Py_ssize_t i, work = 0
    cdef int32_t step
    with nogil:
        offsets.push_int(0)
        for i in range(ends.shape[0]):
            string.size, step = 0, ends[i]
            string.room(1)
            while step != NONE:
                if tokens[trail[step, 1]] >= 0:
                    string.push_int(tokens[trail[step, 1]])
                step = trail[step, 0]
            count_work(&work, 1 + string.size)
            numbers.push_int(strings.add(string.data, string.size))
            if strings.size == offsets.size:
                offsets.push_int(strings.values.size)
    return numbers.array(), strings.values.array(), offsets.array()


def spell_out(
    WordArc[::1] arcs,
    const int32_t[::1] frames,
    const int32_t[:, ::1] trail,
    const float[::1] entry_costs,
    const float[::1] loop_costs,
):
    """Give each arc its runs, and move their transition costs from `lm_cost` to `lexical_cost`."""
    cdef Vector runs = Vector(RUN)
    cdef Interner spelled = Interner()  # many arcs are copies of one, and share its runs
    cdef Vector starts = Vector("i4")
    cdef Py_ssize_t i, j, number, count, work = 0
    cdef int32_t step, end
    cdef WordArc* arc
    cdef Run* run
    cdef double cost
    with nogil:
        starts.push_int(0)
        for i in range(arcs.shape[0]):
            arc = &arcs[i]
            end = frames[arc.target]
            number = spelled.add_pair(arc.first_run, end)
            if number + 1 == starts.size:
                count, step = 0, arc.first_run
                while step != NONE:
                    count, step = count + 1, trail[step, 0]
                run, step = <Run*>runs.room(count), arc.first_run
                for j in range(count - 1, -1, -1):
                    run[j] = Run(trail[step, 1], end - trail[step, 2])
                    end, step = trail[step, 2], trail[step, 0]
                runs.size += count
                starts.push_int(runs.size)
            arc.first_run = starts.ints()[number]
            arc.num_runs = starts.ints()[number + 1] - arc.first_run
            count_work(&work, 1 + arc.num_runs)
            cost = 0
            for j in range(arc.first_run, arc.first_run + arc.num_runs):
                run = <Run*>runs.data + j
                cost += entry_costs[run.transition]
                if run.frames > 1:
                    cost += (run.frames - 1) * loop_costs[run.transition]
            arc.lexical_cost += cost
            arc.lm_cost -= cost
    return runs.array()
