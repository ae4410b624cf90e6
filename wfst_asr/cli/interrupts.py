"""Ctrl-C, `kill` and a closed terminal all end the program promptly, and leave nothing behind.

Python acts on a signal only between two steps of the main thread, and one step may be a long sort
or a network's pass. So a second thread hears of it too, and ends the process if the first is late.
"""

import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from wfst_asr import atomic

_GRACE_SECONDS = 1.2
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_is_spared = threading.Event()
_said = threading.Lock()
_first = -math.inf


def _heeded() -> list[signal.Signals]:
    """Under `nohup`, or in the background, some are meant to be ignored."""
    return [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]


def _interrupt(*_: object) -> None:
    global _first
    if time.monotonic() - _first > _GRACE_SECONDS:  # a repeat would cut the clean-up short
        _first = time.monotonic()
        if not _is_spared.is_set():
            atomic.abandoned.set()
        raise KeyboardInterrupt


def _watch(alarms: int) -> None:
    while os.read(alarms, 1)[0] not in _SIGNALS:
        pass
    is_spared = _is_spared.is_set()
    time.sleep(_GRACE_SECONDS)
    if not is_spared:
        leave(flush=False)
    os.set_blocking(alarms, False)
    with suppress(BlockingIOError):
        os.read(alarms, 4096)
    os.set_blocking(alarms, True)
    _is_spared.clear()
    _watch(alarms)


def take_charge() -> None:
    alarms, ringing = os.pipe()
    os.set_blocking(ringing, False)
    signal.set_wakeup_fd(ringing, warn_on_full_buffer=False)
    for number in _heeded():
        signal.signal(number, _interrupt)
    threading.Thread(target=_watch, args=(alarms,), daemon=True).start()


def leave(flush: bool = True) -> NoReturn:
    """End the process, without waiting for its threads."""
    try:
        atomic.abandoned.set()
        atomic.remove_scratch()
        if _said.acquire(blocking=False):
            logging.getLogger(__name__).error("interrupted")
        if flush:
            sys.stdout.flush()
    finally:
        os._exit(1)


def spare_next() -> None:
    """The next interrupt is a request to finish, which may take its time and write results."""
    _is_spared.set()


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Gives a list that collects the signals that come meanwhile."""
    caught: list[int] = []
    numbers = _heeded() if threading.current_thread() is threading.main_thread() else []

    def note(number: int, _: object) -> None:
        global _first
        _first = time.monotonic()
        caught.append(number)

    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
