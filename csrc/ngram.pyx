"""Exact look-up in a back-off n-gram model."""

from libc.stdint cimport int32_t

import numpy as np

include "ngrams.pxi"


def link_suffixes(Ngram[::1] nodes):
    """Set each `suffix`. An n-gram whose cost is NaN gets the cost of backing off."""
    cdef int32_t parent, child
    cdef double cost
    with nogil:
        for parent in range(1, nodes.shape[0] - 1):
            for child in range(nodes[parent].first_child, nodes[parent + 1].first_child):
                cost = nodes[parent].backoff_cost
                nodes[child].suffix = find_ngram(
                    &nodes[0], nodes[parent].suffix, nodes[child].word, &cost
                )
                if nodes[child].cost != nodes[child].cost:
                    nodes[child].cost = cost


def advance(const Ngram[::1] nodes, int32_t history, int32_t word):
    """(the word's cost after `history`, the next history)."""
    cdef double cost = 0
    if not (0 <= history < nodes.shape[0] - 1 and 0 <= word < nodes[1].first_child - 1):
        raise IndexError("the model has no such history or word")
    history = next_history(&nodes[0], history, word, &cost)
    return cost, history
