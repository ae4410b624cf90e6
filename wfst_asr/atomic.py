"""Files that appear whole or not at all, alone or together, and leave nothing behind.

Where the system allows it, a file has no name until it is complete, so even a kill leaves no trace.
Elsewhere it has a hidden one, which a program that must end at once can still remove.
"""

import io
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from wfst_asr.errors import FileError, StrPath

abandoned = threading.Event()
"""Once it is set, no file takes its place: the interrupt itself may be lost in a callback."""

_DESCRIPTORS = Path("/proc/self/fd")
_scratch: set[Path] = set()
_Group = tuple[ExitStack, list[tuple[Path, Path]]]  # its clean-up, and each (finished file, place)
_groups: dict[tuple[int, Path], _Group] = {}


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Whatever file or folder is made at this path is removed at the end."""
    _scratch.add(path)
    try:
        yield path
    finally:
        _remove(path)
        _scratch.discard(path)


def remove_scratch() -> None:
    for path in list(_scratch):
        _remove(path)


@contextmanager
def naming(path: StrPath) -> Iterator[None]:
    """A failed write does not know its file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


class _File(io.FileIO):
    shown: StrPath

    def write(self, data: Any) -> int:
        with naming(self.shown):
            return super().write(data)


def _create(temporary: Path) -> tuple[_File, bool]:
    """The file, and whether it has yet to be given its name."""
    if hasattr(os, "O_TMPFILE") and _DESCRIPTORS.is_dir():
        with suppress(OSError):  # not every file system has them
            return _File(os.open(temporary.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "w"), True
    return _File(temporary, "x"), False


def _link(descriptor: int, path: Path) -> None:
    # Only when it is given a descriptor does Python make the call that follows /proc's link.
    os.link(_DESCRIPTORS / str(descriptor), path, src_dir_fd=descriptor, follow_symlinks=True)


def _install(temporary: Path, target: Path) -> None:
    if target.is_dir():
        target.rmdir()
    temporary.replace(target)


@contextmanager
def together(*paths: StrPath | None) -> Iterator[_Group]:
    """What this thread writes to these paths takes its place only if the whole block succeeds."""
    keys = {(threading.get_ident(), Path(path).resolve()) for path in paths if path}
    finished: list[tuple[Path, Path]] = []
    with ExitStack() as stack:
        for key in keys - _groups.keys():
            _groups[key] = stack, finished
            stack.callback(_groups.pop, key)
        yield stack, finished
        if abandoned.is_set():
            raise KeyboardInterrupt
        for pair in finished:  # as callbacks, so that Ctrl-C does not part them
            stack.callback(_install, *pair)


@contextmanager
def new_file(path: StrPath, durable: bool = True) -> Iterator[BinaryIO]:
    """Takes the place and the permissions of ``path`` when the block has ended well."""
    target = Path(path).resolve()
    if target.is_file() and not os.access(target, os.W_OK):
        raise FileError(path, "is read-only, so it will not be overwritten")
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    with together() as alone:
        stack, finished = _groups.get((threading.get_ident(), target), alone)
        stack.enter_context(scratch(temporary))
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            raw, is_nameless = _create(temporary)
        except OSError as error:
            raise FileError(path, f"cannot be written: {error.strerror}") from error
        raw.shown, file = path, io.BufferedWriter(raw)
        with raw:  # after a failure, what is still buffered is dropped
            if target.is_file():
                with suppress(OSError):
                    os.fchmod(raw.fileno(), target.stat().st_mode & 0o777)
            yield file
            file.flush()
            with naming(path):
                if durable:
                    os.fsync(raw.fileno())
                if is_nameless:
                    _link(raw.fileno(), temporary)
        finished.append((temporary, target))
