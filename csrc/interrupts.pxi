# Lets Ctrl-C stop a loop that runs without the GIL.

from cpython.exc cimport PyErr_CheckSignals

cdef extern from *:
    bint unlikely(bint) noexcept nogil


cdef inline int allow_interrupt() except -1 nogil:
    with gil:
        return PyErr_CheckSignals()


cdef inline int count_work(Py_ssize_t* done, Py_ssize_t steps) except -1 nogil:
    """Allow an interrupt now and then. A step should take no longer than a few cache misses."""
    done[0] += steps
    if unlikely(done[0] > 1 << 20):
        done[0] = 0
        allow_interrupt()
    return 0
