"""Parses the n-gram lines of an ARPA file. Everything else in the file is left to the caller."""

include "containers.pxi"

from libc.math cimport M_LN10, NAN
from libc.stdlib cimport strtod

cdef enum:
    MAX_WORD_BYTES = 1024

cdef double IMPOSSIBLE = -99  # the log10 that stands for probability 0
cdef double MAX_BACKOFF = 20  # a graph may always back off, so a vast weight would draw every path


cdef inline bint is_gap(char c) noexcept nogil:
    return c == c' ' or c == c'\t'


cdef inline bint ends_line(char c) noexcept nogil:
    return c == c'\n' or c == c'\r'


cdef inline double read_number(const char* start, const char* end) noexcept nogil:
    """NaN if it is not a number. Plain decimals, which nearly all are, bypass the slow strtod."""
    cdef const char* p = start + (start[0] == c'-')
    cdef double digits = 0, divisor = 0
    cdef bint any_digit = False
    cdef char* stop
    while p < end and end - start < 17:
        if c'0' <= p[0] <= c'9':
            digits, divisor, any_digit = 10 * digits + (p[0] - c'0'), 10 * divisor, True
        elif p[0] == c'.' and divisor == 0:
            divisor = 1
        else:
            break
        p += 1
    if p == end and any_digit:
        return (-digits if start[0] == c'-' else digits) / max(divisor, 1.0)
    digits = strtod(start, &stop)
    return digits if stop == end else NAN


@cython.final
cdef class Parser:
    cdef Interner vocabulary
    cdef Vector words, costs
    cdef readonly Py_ssize_t line  # the number of the last line begun
    cdef int order
    cdef const char* fault

    def __cinit__(self):
        self.vocabulary = Interner()
        self.begin(0, 0)

    def begin(self, int order, Py_ssize_t line):
        """Start a section whose heading is on `line`."""
        self.order, self.line, self.words, self.costs = order, line, Vector("i4"), Vector("2f4")

    def section(self):
        """The section's word numbers, one n-gram a row, and its (cost, back-off cost) rows."""
        return self.words.array().reshape(-1, self.order), self.costs.array()

    def spellings(self):
        return [
            (<char*>self.vocabulary.get(i))[:4 * self.vocabulary.length(i)].rstrip(b"\0")
            for i in range(self.vocabulary.size)
        ]

    cdef int add_word(self, const char* start, Py_ssize_t length) except -1 nogil:
        cdef int32_t[(MAX_WORD_BYTES >> 2) + 1] padded
        cdef Py_ssize_t known = self.vocabulary.size
        if length > MAX_WORD_BYTES:
            self.fault = b"has a word of more than 1024 bytes"
            return 0
        padded[length // 4] = 0
        memcpy(padded, start, length)
        self.words.push_int(self.vocabulary.add(padded, (length + 3) // 4))
        if self.order == 1 and self.vocabulary.size == known:
            self.fault = b"lists a word for the second time"
        if self.order > 1 and self.vocabulary.size > known:
            self.fault = b'has the word "{}", which the 1-grams lack, or too few words'
        return 0

    cdef const char* read_line(self, const char* p) except NULL nogil:
        cdef const char* start
        cdef int field = 0
        cdef double probability = 0, backoff = 0
        cdef float* costs
        while not ends_line(p[0]) and self.fault == NULL:
            start = p
            while not (is_gap(p[0]) or ends_line(p[0])):
                p += 1
            if field == 0:
                probability = read_number(start, p)
                if probability != probability:
                    self.fault = b"does not start with a log-probability"
                elif probability > 1e-3:  # less is a probability of 1, badly rounded
                    self.fault = b"has a positive log-probability"
            elif field <= self.order:
                self.add_word(start, p - start)
            else:
                backoff = read_number(start, p)
                if field > self.order + 1 or backoff != backoff:
                    self.fault = b"has too many words, or a back-off weight that is not a number"
                elif backoff > MAX_BACKOFF:
                    self.fault = b"has too many words, or a log back-off weight of more than 20"
            field += 1
            while is_gap(p[0]):
                p += 1
        if field <= self.order and self.fault == NULL:
            self.fault = b"has too few words"
        costs = <float*>self.costs.push()
        costs[0] = -M_LN10 * max(min(probability, 0.0), IMPOSSIBLE)
        costs[1] = -M_LN10 * max(backoff, IMPOSSIBLE)
        return p

    def feed(self, bytes text, Py_ssize_t position):
        """Read whole lines up to the next heading; return its position, or the end of `text`."""
        if not text.endswith((b"\n", b"\r")):
            raise ValueError("does not end")
        cdef const char* begin = text
        cdef const char* end = begin + len(text)
        cdef const char* p = begin + position
        with nogil:
            while p < end and self.fault == NULL:
                while is_gap(p[0]):
                    p += 1
                if p[0] == c'\\':
                    break
                self.line += 1
                if not ends_line(p[0]):
                    p = self.read_line(p)
                p += 1 + (p[0] == c'\r' and p[1] == c'\n')
        if self.fault:
            raise ValueError(self.fault.decode())
        return p - begin
