"""Damages small files, and checks that using them gives a result or a WfstAsrError.

Each ``targets_*.py`` beside this file lists its ``TARGETS``. A trial follows from its number alone.
"""

import importlib
import logging
import random
import resource
import signal
import sys
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from fuzz.mutations import mutate

from wfst_asr import WfstAsrError

MAX_CPU_SECONDS = 5
MAX_MEMORY = 1 << 30


class Target(NamedTuple):
    name: str
    seeds: Callable[[Path], Iterable[Path]]
    """Fills an empty folder, and gives the sound files in it that are to be damaged."""
    use: Callable[[Path], object]
    """Opens one of them, which was damaged where it lies, and uses what it holds."""
    tokens: Sequence[bytes] = ()
    """Words of the format, for the mutations to insert."""


class Hang(BaseException):
    pass


def find_targets() -> dict[str, Target]:
    files = sorted(Path(__file__).parent.glob("targets_*.py"))
    modules = (importlib.import_module(f"fuzz.{file.stem}") for file in files)
    return {target.name: target for module in modules for target in module.TARGETS}


def one_of(path: Path, *uses: Callable[[], object]) -> None:
    """The file's bytes choose one, so that a trial is short and can still be replayed."""
    uses[zlib.crc32(path.read_bytes()) % len(uses)]()


def one_in(count: int, path: Path) -> bool:
    return not zlib.crc32(path.read_bytes()) % count


def _hang(*_: object) -> None:
    raise Hang(f"over {MAX_CPU_SECONDS} s of CPU time")


def _replace(path: Path, data: bytes) -> None:
    path.unlink(missing_ok=True)  # an earlier trial may still have it mapped
    path.write_bytes(data)


class Fuzzer:
    def __init__(self, target: Target, folder: Path) -> None:
        self.target, self._ignored = target, []
        self.seeds = [(path, path.read_bytes()) for path in target.seeds(folder)]
        for path, _ in self.seeds:
            target.use(path)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Trials run inside this, which turns a huge allocation into a MemoryError."""
        limits, sizes = resource.getrlimit(resource.RLIMIT_AS), Path("/proc/self/statm")
        if sizes.exists():
            used = int(sizes.read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + MAX_MEMORY, limits[1]))
        handler, hook = signal.signal(signal.SIGVTALRM, _hang), sys.unraisablehook
        sys.unraisablehook = self._ignored.append  # failed bounds checks in noexcept functions
        logging.disable()
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            logging.disable(logging.NOTSET)
            sys.unraisablehook = hook
            signal.signal(signal.SIGVTALRM, handler)
            resource.setrlimit(resource.RLIMIT_AS, limits)

    def restore(self) -> None:
        """Mend the files after a crash."""
        for path, sound in self.seeds:
            _replace(path, sound)

    def trial(self, number: int) -> bool:
        """Whether the damaged file could be used. Any fault is raised."""
        path, sound = self.seeds[number % len(self.seeds)]
        _replace(path, mutate(sound, random.Random(number), self.target.tokens))
        signal.setitimer(signal.ITIMER_VIRTUAL, MAX_CPU_SECONDS)
        try:
            self.target.use(path)
        except WfstAsrError:
            return False
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            _replace(path, sound)
            if self._ignored:
                error = self._ignored[0]
                self._ignored.clear()
                raise AssertionError(f"in {error.object}: {error.exc_value!r}")
        return True


def place_of(error: BaseException) -> str:
    """The kind of an error and the last of our lines that it passed, to group faults by."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [each for each in frames if "wfst_asr" in each.filename or "csrc" in each.filename]
    last = (ours or frames)[-1]
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
