"""Pruned determinization of a word lattice: each word sequence once, on its best path.

This is the subset construction over words. The result, though, keeps a subset's members apart:
each is a state, entered by the one arc that was its best way in. So every state still has a true
time, and every arc its own costs and alignment. States with the same future are merged at the end.
"""

include "containers.pxi"
include "word_arcs.pxi"

from libc.math cimport lrint

cdef struct Member:  # a state of the input, within one subset
    double cost  # above the subset's best; infinite if a silence reaches the state for less
    int32_t state
    int32_t first_edge

cdef struct Edge:
    int32_t target  # a member
    int32_t arc
    int32_t next

cdef struct Subset:
    double cost  # of the best word sequence that leads here
    int32_t first_member
    int32_t next  # among the subsets with the same earliest state

cdef struct Offer:
    double cost
    int32_t member
    int32_t arc

cdef enum:
    NONE = -1

cdef double STEPS_PER_COST = 1024


@cython.final
cdef class Disambiguator:
    cdef const WordArc[::1] arcs
    cdef int32_t[::1] first_arcs, next_arcs, waiting, places
    cdef double[::1] remaining
    cdef double scale, limit
    cdef Py_ssize_t work
    cdef Interner names
    cdef Vector members, edges, subsets, reached, offers, order, name, rivals

    cdef inline Member* member(self, Py_ssize_t number) noexcept nogil:
        return <Member*>self.members.data + number

    cdef int add_edge(self, int32_t source, int32_t target, int32_t arc) except -1 nogil:
        (<Edge*>self.edges.push())[0] = Edge(target, arc, self.member(source).first_edge)
        self.member(source).first_edge = self.edges.size - 1
        return 0

    cdef int cross_silences(self, int32_t number, double slack) except -1 nogil:
        """List in `reached` the best member for each state that the subset reaches wordlessly."""
        cdef int32_t first = (<Subset*>self.subsets.data)[number].first_member, arc, state, place
        cdef Py_ssize_t i, done = 0
        cdef Offer* reached
        cdef Offer offer
        cdef double cost
        self.reached.size = self.order.size = 0
        for i in range(self.names.length(number) // 2):
            self.places[self.member(first + i).state] = i
            (<Offer*>self.reached.push())[0] = Offer(self.member(first + i).cost, first + i, NONE)
            (<Pair*>self.order.push())[0] = Pair(self.member(first + i).state, i)
        while done < self.order.size:
            state = (<Pair*>self.order.data)[done].key
            reached = <Offer*>self.reached.data + self.places[state]
            self.places[state] = NONE
            done += 1
            if reached.arc != NONE:
                (<Member*>self.members.push())[0] = Member(reached.cost, state, NONE)
                self.add_edge(reached.member, self.members.size - 1, reached.arc)
                reached.member = self.members.size - 1
            offer, arc = reached[0], self.first_arcs[state]
            while arc != NONE:
                state = self.arcs[arc].target
                cost = offer.cost + total_cost(&self.arcs[arc], self.scale)
                if self.arcs[arc].word == 0 and cost + self.remaining[state] <= slack:
                    place = self.places[state]
                    if place == NONE:
                        self.places[state] = self.reached.size
                        (<Pair*>self.order.push())[0] = Pair(state, self.reached.size)
                        (<Offer*>self.reached.push())[0] = Offer(cost, offer.member, arc)
                        sort_pairs(<Pair*>self.order.data + done, self.order.size - done)
                    elif cost < (<Offer*>self.reached.data)[place].cost:
                        reached = <Offer*>self.reached.data + place
                        if reached.arc == NONE:
                            self.member(reached.member).cost = INFINITY
                        reached[0] = Offer(cost, offer.member, arc)
                arc = self.next_arcs[arc]
                count_work(&self.work, 1)
        return 0

    cdef int add_word(self, Pair* group, Py_ssize_t size, double base) except -1 nogil:
        """Follow the offers of one word, sorted by target, into their subset."""
        cdef Offer* offers = <Offer*>self.offers.data
        cdef Py_ssize_t i
        cdef double best = INFINITY
        cdef int32_t number
        cdef Subset* subset
        for i in range(size):
            best = min(best, offers[group[i].value].cost)
        cdef int32_t* name = <int32_t*>self.name.room(2 * size)
        for i in range(size):
            name[2 * i] = <uint32_t>group[i].key
            name[2 * i + 1] = lrint((offers[group[i].value].cost - best) * STEPS_PER_COST)
        number = self.names.add(name, 2 * size)
        if number == self.subsets.size:
            (<Subset*>self.subsets.push())[0] = Subset(
                INFINITY, self.members.size, self.waiting[name[0]]
            )
            self.waiting[name[0]] = number
            for i in range(size):
                (<Member*>self.members.push())[0] = Member(
                    offers[group[i].value].cost - best, name[2 * i], NONE
                )
        subset = <Subset*>self.subsets.data + number
        subset.cost = min(subset.cost, base + best)
        for i in range(size):
            self.add_edge(
                offers[group[i].value].member, subset.first_member + i, offers[group[i].value].arc
            )
        return 0

    cdef inline int offer(self, Offer offer) except -1 nogil:
        """Keep the best offer for each word and target. `places` and `rivals` list a target's."""
        cdef int32_t target = self.arcs[offer.arc].target, place = self.places[target]
        cdef uint64_t key = join(self.arcs[offer.arc].word, target)
        while place != NONE and (<Pair*>self.order.data)[place].key != key:
            place = self.rivals.ints()[place]
        if place == NONE:
            self.rivals.push_int(self.places[target])
            self.places[target] = self.offers.size
            (<Pair*>self.order.push())[0] = Pair(key, self.offers.size)
            (<Offer*>self.offers.push())[0] = offer
        elif offer.cost < (<Offer*>self.offers.data)[place].cost:
            (<Offer*>self.offers.data)[place] = offer
        return 0

    cdef int expand(self, int32_t number) except -1 nogil:
        cdef double base = (<Subset*>self.subsets.data)[number].cost, cost
        cdef Py_ssize_t i, first = 0
        cdef int32_t arc, target
        cdef Offer reached
        cdef Pair* order
        self.cross_silences(number, self.limit - base)
        self.order.size = self.offers.size = self.rivals.size = 0
        for i in range(self.reached.size):
            reached = (<Offer*>self.reached.data)[i]
            arc = self.first_arcs[self.member(reached.member).state]
            while arc != NONE:
                target = self.arcs[arc].target
                cost = reached.cost + total_cost(&self.arcs[arc], self.scale)
                if self.arcs[arc].word and base + cost + self.remaining[target] <= self.limit:
                    self.offer(Offer(cost, reached.member, arc))
                arc = self.next_arcs[arc]
        order = <Pair*>self.order.data
        for i in range(self.order.size):
            self.places[<uint32_t>order[i].key] = NONE
        sort_pairs(order, self.order.size)
        for i in range(1, self.order.size + 1):
            if i == self.order.size or order[i].key >> 32 != order[first].key >> 32:
                self.add_word(order + first, i - first, base)
                first = i
        return 0

    cdef tuple collect(self):
        """The members that lead to the end, those with the same edges merged."""
        cdef Py_ssize_t size = self.members.size, end = self.places.shape[0] - 1, i, j
        cdef int32_t[::1] lists = np.full(end + 1, NONE, np.int32)
        cdef int32_t[::1] following = np.empty(size, np.int32), numbers = np.empty(size, np.int32)
        cdef Interner futures = Interner()  # numbered from the end
        cdef Vector arcs = Vector(WORD_ARC), states = Vector("i4")
        cdef int32_t member, edge, target
        cdef int32_t* future
        cdef WordArc* arc
        with nogil:
            for i in range(size):
                following[i], lists[self.member(i).state] = lists[self.member(i).state], i
            for i in range(end, -1, -1):
                member = lists[i]
                while member != NONE:
                    self.order.size, edge = 0, self.member(member).first_edge
                    while edge != NONE:
                        target = numbers[(<Edge*>self.edges.data)[edge].target]
                        if target != NONE:
                            (<Pair*>self.order.push())[0] = Pair(
                                (<Edge*>self.edges.data)[edge].arc, target
                            )
                        edge = (<Edge*>self.edges.data)[edge].next
                    count_work(&self.work, 1 + self.order.size)
                    numbers[member] = NONE
                    if self.order.size or (i == end and self.member(member).cost < INFINITY):
                        sort_pairs(<Pair*>self.order.data, self.order.size)
                        future = <int32_t*>self.name.room(2 * self.order.size)
                        for j in range(self.order.size):
                            future[2 * j] = (<Pair*>self.order.data)[j].key
                            future[2 * j + 1] = (<Pair*>self.order.data)[j].value
                        numbers[member] = futures.add(future, 2 * self.order.size)
                        if numbers[member] == states.size:
                            states.push_int(i)
                    member = following[member]
            for i in range(futures.size):
                future = futures.get(futures.size - 1 - i)
                for j in range(futures.length(futures.size - 1 - i) // 2):
                    arc = <WordArc*>arcs.push()
                    arc[0] = self.arcs[future[2 * j]]
                    arc.source, arc.target = i, futures.size - 1 - future[2 * j + 1]
        return arcs.array(), states.array()[::-1]


def disambiguate(
    const WordArc[::1] arcs, Py_ssize_t num_states, double scale, double beam, Py_ssize_t max_edges
):
    """(arcs in order of source, the input state behind each state), or None past `max_edges`.

    The input's arcs are sorted by source or by target.
    """
    cdef Disambiguator self = Disambiguator()
    cdef Py_ssize_t i
    cdef int32_t number
    cdef const WordArc* arc
    self.arcs, self.scale, self.names = arcs, scale, Interner()
    self.first_arcs, self.waiting, self.places = np.full((3, num_states), NONE, np.int32)
    self.next_arcs = np.empty(arcs.shape[0], np.int32)
    self.remaining = np.full(num_states, INFINITY)
    self.members, self.subsets, self.edges = Vector("V16"), Vector("V16"), Vector("V12")
    self.reached, self.offers = Vector("V16"), Vector("V16")
    self.order, self.name, self.rivals = Vector(PAIR), Vector("i4"), Vector("i4")
    with nogil:
        self.remaining[num_states - 1] = 0
        for i in range(arcs.shape[0] - 1, -1, -1):
            arc = &arcs[i]
            self.next_arcs[i], self.first_arcs[arc.source] = self.first_arcs[arc.source], i
            self.remaining[arc.source] = min(
                self.remaining[arc.source], total_cost(arc, scale) + self.remaining[arc.target]
            )
        self.limit = self.remaining[0] + beam + 2 * ROUNDING
        self.waiting[0] = self.names.add_pair(0, 0)
        (<Subset*>self.subsets.push())[0] = Subset(0, 0, NONE)
        (<Member*>self.members.push())[0] = Member(0, 0, NONE)
        # A word moves a subset's earliest state forward, so in this order its cost is final.
        for i in range(num_states):
            number = self.waiting[i]
            while number != NONE and self.edges.size <= max_edges:
                self.expand(number)
                number = (<Subset*>self.subsets.data)[number].next
    return self.collect() if self.edges.size <= max_edges else None
