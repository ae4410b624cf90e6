"""Where shards are worked on: in threads here, or on a Dask cluster.

A task is ``function(shared, item, folder)``. The folder is a cache on the worker's own disk. A task
gives the same result with an empty one, so it may run anywhere, and again.
"""

import os
import shutil
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from wfst_asr.errors import WfstAsrError
from wfst_asr.parallel import count_jobs, thread_map

Value = TypeVar("Value")
Task = Callable[[Any, Any, Path], Value]

_CONNECT_SECONDS = 10
_TASKS_PER_THREAD = 3


class Workers(Protocol):
    def map(self, task: Task[Value], shared: Any, items: Iterable[Any]) -> Iterator[Value]:
        """The results in the order of the items."""


class Threads:
    def __init__(self, jobs: int | None, folder: Path) -> None:
        self._jobs, self._folder = count_jobs(jobs), folder

    def map(self, task: Task[Value], shared: Any, items: Iterable[Any]) -> Iterator[Value]:
        return thread_map(lambda item: task(shared, item, self._folder), items, self._jobs)


def _clean_worker(run: str, dask_worker: Any) -> None:
    shutil.rmtree(Path(dask_worker.local_directory) / run, ignore_errors=True)


class _Boxed:
    """Keeps Dask from looking inside a value for tasks, or from taking its tuples apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run_on_worker(task: Task[Value], shared: _Boxed, item: _Boxed, run: str) -> Value:
    from distributed import get_worker

    threadpool_limits(1)
    return task(shared.value, item.value, Path(get_worker().local_directory) / run)


class Cluster:
    """Item n always goes to the same worker while that lives, so its cache stays useful."""

    def __init__(self, client: Any) -> None:
        self._client, self.run = client, f"wfst-asr-{os.urandom(8).hex()}"
        threads = client.nthreads()
        self._homes = [address for address in sorted(threads) for _ in range(threads[address])]

    def map(self, task: Task[Value], shared: Any, items: Iterable[Any]) -> Iterator[Value]:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of its size
            # As a task's result it reaches each worker once, and outlives any of them.
            common = self._client.submit(copy, _Boxed(shared), pure=False)
        running: deque[Any] = deque()
        for number, item in enumerate(items):
            home = self._homes[number % len(self._homes)]
            arguments = task, common, _Boxed(item), self.run
            running.append(
                self._client.submit(
                    _run_on_worker, *arguments, workers=[home], allow_other_workers=True, pure=False
                )
            )
            if len(running) > _TASKS_PER_THREAD * len(self._homes):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def cluster(scheduler: str) -> Iterator[Cluster]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise WfstAsrError('a scheduler needs Dask: install the "cluster" extra') from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise WfstAsrError(f"{scheduler} has no Dask scheduler with a worker: {error}") from None
    workers = Cluster(client)

    def close() -> None:
        with client, suppress(OSError, RuntimeError):  # the scheduler may have gone
            client.run(_clean_worker, workers.run, on_error="ignore")

    try:
        yield workers
    except KilledWorker as error:
        raise WfstAsrError(f"workers keep dying on one shard: {error}") from None
    except (CancelledError, ConnectionError) as error:
        raise WfstAsrError(f"the scheduler at {scheduler} was lost: {error}") from None
    finally:
        # An abandoned generator may be collected on Dask's thread, which cannot wait for itself.
        closing = threading.Thread(target=close, daemon=True)
        closing.start()
        closing.join(_CONNECT_SECONDS)
