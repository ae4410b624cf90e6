"""Compiled copies of large ARPA files, found by the file's content."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wfst_asr.cache import Stored, cached
from wfst_asr.errors import StrPath

log = logging.getLogger(__name__)

MIN_SOURCE_BYTES = 2 << 20


def _key(source: Path) -> str | None:
    with suppress(OSError):
        if source.is_file() and source.stat().st_size >= MIN_SOURCE_BYTES:
            with source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def compiled_once(
    source: StrPath, parse: Callable[[], Stored], reopen: Callable[[Path], Stored]
) -> Stored:
    """``reopen`` the entry for a file, or else ``parse`` it, and keep the model if it is large."""
    key = _key(Path(source))
    if key is None:
        return parse()

    def build() -> Stored:
        log.info("compiling %s; it will open at once from now on", source)
        return parse()

    return cached("lm", key, build, reopen, keep=lambda: _key(Path(source)) == key)
