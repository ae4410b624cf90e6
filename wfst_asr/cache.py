"""Stored files that are slow to make, kept for each user and found by what they are made from.

An entry appears whole or not at all, and one that is deleted stays readable where it is already
mapped, so the lock only saves work. Nothing that goes wrong here may fail a run.
"""

import fcntl
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Protocol, TypeVar

from wfst_asr import __version__, atomic, storage
from wfst_asr.errors import StrPath, WfstAsrError

log = logging.getLogger(__name__)

MAX_CACHE_BYTES = 4 << 30
MAX_WAIT_SECONDS = 300  # the process that holds a lock may have been suspended
_ABANDONED_SECONDS = 24 * 3600
_DIGEST = "[0-9a-f]" * 64


class _Savable(Protocol):
    def save(self, path: StrPath) -> None: ...


Stored = TypeVar("Stored", bound=_Savable)


def _entry_for(kind: str, key: str) -> Path | None:
    try:
        folder = os.environ.get("WFST_ASR_CACHE") or (
            Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wfst-asr"
        )
    except RuntimeError:  # a user with no home
        return None
    digest = hashlib.sha256(ascii((__version__, storage.VERSIONS[kind], key)).encode())
    return Path(folder) / kind / f"{digest.hexdigest()}.{kind}"


def _evict(root: Path) -> None:
    """Drop what killed builders left, and the least recently used entries but the newest."""
    entries: list[Path] = []
    for kind in storage.VERSIONS:
        entries += root.glob(f"{kind}/{_DIGEST}.{kind}")
        for path in root.glob(f"{kind}/.{_DIGEST}.{kind}.*"):
            if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                path.unlink()
    total = 0
    for rank, path in enumerate(sorted(entries, key=lambda path: -path.stat().st_mtime_ns)):
        total += path.stat().st_size
        if rank and total > MAX_CACHE_BYTES:
            path.unlink()


def _try_lock(file: BinaryIO) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


@contextmanager
def _turn(entry: Path) -> Iterator[None]:
    """Wait for whoever is building this entry, and make others wait. With no lock, go ahead."""
    lock = entry.with_name(f".{entry.name}.lock")
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
    held = ExitStack()
    try:
        with suppress(OSError):
            file = held.enter_context(lock.open("ab"))
            held.enter_context(atomic.scratch(lock))
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a forked child may outlive the file
            if not _try_lock(file):
                log.info("waiting for another run, which is making the same %s", entry.parent.name)
                deadline = time.monotonic() + MAX_WAIT_SECONDS
                while not _try_lock(file) and time.monotonic() < deadline:
                    time.sleep(0.02)
        yield
    finally:
        with suppress(OSError):
            held.close()


def _reopened(entry: Path, reopen: Callable[[Path], Stored]) -> Stored | None:
    with suppress(OSError, WfstAsrError):
        stored = reopen(entry)
        with suppress(OSError):
            os.utime(entry)
        return stored
    return None


def cached(
    kind: str,
    key: str,
    build: Callable[[], Stored],
    reopen: Callable[[Path], Stored],
    keep: Callable[[], bool] = lambda: True,
) -> Stored:
    """``reopen`` the entry of this kind and key, after a ``build`` if there is no sound one.

    The key must change with all that the result depends on, but for the release and the format.
    ``keep`` is asked after the build whether the key still holds.
    """
    entry = _entry_for(kind, key)
    if entry is None:
        return build()
    if (stored := _reopened(entry, reopen)) is not None:
        return stored
    with _turn(entry):
        if (stored := _reopened(entry, reopen)) is not None:
            return stored
        built = build()
        if not keep():
            return built
        try:
            entry.unlink(missing_ok=True)
            built.save(entry)
        except (OSError, WfstAsrError) as error:
            log.warning("the %s is not kept (%s); set WFST_ASR_CACHE to a folder", kind, error)
        stored = _reopened(entry, reopen)  # mapped, so that the memory of the build is freed
    with suppress(OSError):
        _evict(entry.parents[1])
    return built if stored is None else stored
