"""An ordered map over threads. The kernels release the GIL, so threads use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from wfst_asr.errors import OptionError

Item = TypeVar("Item")
Value = TypeVar("Value")


def count_jobs(jobs: int | None) -> int:
    """The number of threads to use: by default, one for each core that the process may use."""
    if jobs is None:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if jobs < 1:
        raise OptionError(f"jobs must be at least 1, not {jobs}")
    return jobs


def thread_map(
    function: Callable[[Item], Value], items: Iterable[Item], jobs: int | None, backlog: int = 8
) -> Iterator[Value]:
    """Yield ``function(item)`` in the order of ``items``, which is read only as far as needed.

    Each thread may run ``backlog`` items ahead of a slow one. Results wait in memory meanwhile.
    """
    jobs = count_jobs(jobs)
    if jobs == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(jobs)
    running: deque[Future[Value]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > backlog * jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
