"""Progress bars, shown on a terminal when the toolkit's logger is at INFO or below."""

import logging
import sys
import threading
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    if total < 2 or not logging.getLogger("wfst_asr").isEnabledFor(logging.INFO):
        return items
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        return items
    from tqdm import tqdm  # a short run cannot spare the time that this import takes

    return tqdm(items, description, total, leave=False, delay=0.5, unit="")
