"""Progress bars, shown on a terminal when the toolkit's logger is at INFO or below."""

import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])


def _bar(items: Iterable[Any] | None, description: str, total: int) -> Any:
    if total < 2 or not logging.getLogger("wfst_asr").isEnabledFor(logging.INFO):
        return None
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        return None
    from tqdm import tqdm  # a short run cannot spare the time that this import takes

    return tqdm(items, description, total, leave=False, delay=0.5, unit="")


def progress(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    bar = _bar(items, description, total)
    return items if bar is None else bar


@contextmanager
def counting_calls(description: str, total: int) -> Iterator[Callable[[Function], Function]]:
    """Gives a wrapper for functions. Each call of a wrapped one moves the bar on."""
    bar = _bar(None, description, total)

    def counted(function: Any) -> Any:
        def call(*arguments: Any) -> Any:
            result = function(*arguments)
            bar.update()
            return result

        return function if bar is None else call

    try:
        yield counted
    finally:
        if bar is not None:
            bar.close()
