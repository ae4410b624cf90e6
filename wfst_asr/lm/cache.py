"""Compiled copies of large ARPA files, kept for each user and found by the file's content.

An entry appears whole or not at all, and one that is deleted stays readable where it is already
mapped, so processes need no lock. Nothing that goes wrong here may fail a run.
"""

import hashlib
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from wfst_asr import __version__, storage
from wfst_asr.errors import FileError, StrPath

log = logging.getLogger(__name__)

MIN_SOURCE_BYTES = 2 << 20
MAX_CACHE_BYTES = 4 << 30
_ABANDONED_SECONDS = 24 * 3600
_ENTRIES = "[0-9a-f]" * 64 + ".lm"


class _Savable(Protocol):
    def save(self, path: StrPath) -> None: ...


Model = TypeVar("Model", bound=_Savable)


def _entry_for(source: Path) -> Path | None:
    try:
        if not source.is_file() or source.stat().st_size < MIN_SOURCE_BYTES:
            return None
        folder = os.environ.get("WFST_ASR_CACHE") or (
            Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wfst-asr"
        )
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
    except (OSError, RuntimeError):  # the second is for a user with no home
        return None
    digest.update(f"{__version__} {storage.VERSIONS['lm']}".encode())
    return Path(folder) / "lm" / f"{digest.hexdigest()}.lm"


def _evict(folder: Path) -> None:
    """Drop what a killed writer left, and the least recently used entries but the newest."""
    for path in folder.glob(f".{_ENTRIES}.*.tmp"):
        if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
            path.unlink()
    total = 0
    entries = sorted(folder.glob(_ENTRIES), key=lambda path: -path.stat().st_mtime_ns)
    for rank, path in enumerate(entries):
        total += path.stat().st_size
        if rank and total > MAX_CACHE_BYTES:
            path.unlink()


def cached(source: StrPath, build: Callable[[], Model], reopen: Callable[[Path], Model]) -> Model:
    """``reopen`` the entry for a file, or else ``build`` the model and keep it if it is large."""
    entry = _entry_for(Path(source))
    if entry is None:
        return build()
    with suppress(OSError, FileError):
        model = reopen(entry)
        with suppress(OSError):
            os.utime(entry)
        return model
    log.info("compiling %s; it will open at once from now on", source)
    model = build()
    try:
        if _entry_for(Path(source)) == entry:  # the file has not changed meanwhile
            entry.unlink(missing_ok=True)
            model.save(entry)
    except (OSError, FileError) as error:
        log.warning("the compiled model is not kept (%s); set WFST_ASR_CACHE to a folder", error)
    with suppress(OSError):
        _evict(entry.parent)
    return model
