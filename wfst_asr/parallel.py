"""An ordered map over threads. The kernels release the GIL, so threads use every core."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from wfst_asr.errors import OptionError

Item = TypeVar("Item")
Value = TypeVar("Value")

_FINISHING_SECONDS, _STOPPING_SECONDS = 0.2, 0.5


def count_jobs(jobs: int | None) -> int:
    """The number of threads to use: by default, one for each core that the process may use."""
    if jobs is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if jobs < 1:
        raise OptionError(f"jobs must be at least 1, not {jobs}")
    return jobs


class _Interruptible(Generic[Item, Value]):
    """Signals reach the main thread alone, so this passes one on to the calls of a function."""

    def __init__(self, function: Callable[[Item], Value]) -> None:
        self._function, self._callers, self._lock = function, set[int](), threading.Lock()

    def __call__(self, item: Item) -> Value:
        try:
            self._callers.add(threading.get_ident())
            return self._function(item)
        finally:
            with self._lock:
                self._callers.discard(threading.get_ident())

    def interrupt(self) -> None:
        from ctypes import c_ulong, py_object, pythonapi

        with self._lock:
            for caller in list(self._callers):
                pythonapi.PyThreadState_SetAsyncExc(c_ulong(caller), py_object(KeyboardInterrupt))


def thread_map(
    function: Callable[[Item], Value], items: Iterable[Item], jobs: int | None, backlog: int = 8
) -> Iterator[Value]:
    """Yield ``function(item)`` in the order of ``items``, which is read only as far as needed.

    Each thread may run ``backlog`` items ahead of a slow one. Results wait in memory meanwhile.
    When the map fails or is abandoned, the calls that are under way are interrupted.
    """
    jobs = count_jobs(jobs)
    if jobs == 1:
        yield from map(function, items)
        return
    pool, task = ThreadPoolExecutor(jobs), _Interruptible(function)
    running: deque[Future[Value]] = deque()

    def oldest() -> Value:
        value = running[0].result()
        running.popleft()
        return value

    try:
        for item in items:
            running.append(pool.submit(task, item))
            if len(running) > backlog * jobs:
                yield oldest()
        while running:
            yield oldest()
    finally:
        begun = [future for future in reversed(running) if not future.cancel()]
        if late := wait(begun, _FINISHING_SECONDS).not_done:
            task.interrupt()
            late = wait(late, _STOPPING_SECONDS).not_done
        pool.shutdown(wait=not late)  # one that is inside a kernel ends as soon as it returns
