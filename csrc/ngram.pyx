"""Exact look-up in a back-off n-gram model."""

from libc.math cimport fabsf
from libc.stdint cimport int32_t

import numpy as np

include "interrupts.pxi"
include "ngrams.pxi"


def link_suffixes(Ngram[::1] nodes):
    """Set each `suffix`. An n-gram whose cost is NaN gets the cost of backing off."""
    cdef int32_t parent, child
    cdef Py_ssize_t work = 0
    cdef double cost
    with nogil:
        for parent in range(1, nodes.shape[0] - 1):
            for child in range(nodes[parent].first_child, nodes[parent + 1].first_child):
                count_work(&work, 1)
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


def advance_all(const Ngram[::1] nodes, const int32_t[::1] histories, const int32_t[::1] words):
    """`advance` for each pair, as (costs, next histories)."""
    cdef Py_ssize_t i, work = 0
    if histories.shape[0] != words.shape[0]:
        raise ValueError("there must be one word for each history")
    _check_range(histories, 0, nodes.shape[0] - 1)
    _check_range(words, 0, nodes[1].first_child - 1)
    result = np.zeros(words.shape[0]), np.empty(words.shape[0], np.int32)
    cdef double[::1] costs = result[0]
    cdef int32_t[::1] following = result[1]
    with nogil:
        for i in range(words.shape[0]):
            count_work(&work, 1)
            following[i] = next_history(&nodes[0], histories[i], words[i], &costs[i])
    return result


def stream_costs(const Ngram[::1] nodes, int32_t start, const int32_t[::1] words):
    """The cost of each word after those before it. The word -1 is free, and returns to `start`."""
    cdef Py_ssize_t i, work = 0
    cdef int32_t history = start
    _check_range([start], 0, nodes.shape[0] - 1)
    _check_range(words, -1, nodes[1].first_child - 1)
    cdef double[::1] costs = np.zeros(words.shape[0])
    with nogil:
        for i in range(words.shape[0]):
            count_work(&work, 1)
            if words[i] < 0:
                history = start
            else:
                history = next_history(&nodes[0], history, words[i], &costs[i])
    return np.asarray(costs)


cdef _check_range(values, low, high):
    if len(values) and not low <= np.min(values) <= np.max(values) < high:
        raise IndexError("the model has no such history or word")


def is_sound(const Ngram[::1] nodes, Py_ssize_t num_words, int max_order):
    """Whether every look-up in these nodes stays inside them, ends, and gives a finite cost."""
    cdef Py_ssize_t size = nodes.shape[0] - 1, first = 0, last = 1, i, child, order = 0
    cdef const Ngram* node
    cdef bint sound = True
    if not (0 < num_words < size and nodes[size].first_child == size):
        return False
    if nodes[0].first_child != 1 or nodes[1].first_child != 1 + num_words or nodes[0].suffix:
        return False
    with nogil:
        while sound and first < size:  # one order a round
            for i in range(first, last):
                node = &nodes[i]
                sound &= (
                    (0 <= node.word) & (node.word < num_words)
                    & (0 <= node.suffix) & (node.suffix < max(first, 1))
                    & (node.first_child <= node[1].first_child)
                    & (fabsf(node.cost) < 1e6) & (fabsf(node.backoff_cost) < 1e6)
                    & ((order != 1) | (node.word == i - 1))
                )
            sound &= nodes[first].first_child == last and order <= max_order
            first, last, order = last, nodes[last].first_child, order + 1
            sound &= first == size or first < last <= size
        for i in range(size if sound else 0):
            for child in range(nodes[i].first_child + 1, nodes[i + 1].first_child):
                sound &= nodes[child - 1].word < nodes[child].word
    return sound
