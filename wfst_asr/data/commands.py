"""The shell commands of a wav.scp, each of which writes a recording."""

import subprocess
import sys
import threading
from collections import OrderedDict, defaultdict

from wfst_asr.errors import FileError, StrPath

_KEPT_BYTES = 1 << 28
_MIN_KEPT = 4  # however long they are, since threads work on different recordings


class CommandRunner:
    """Keeps the latest outputs, so that the segments of a recording share one run."""

    def __init__(self) -> None:
        self._outputs: OrderedDict[str, bytes | FileError] = OrderedDict()
        self._size, self._lock = 0, threading.Lock()
        self._running: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def __reduce__(self) -> tuple:
        return CommandRunner, ()

    def output(self, command: str, scp: StrPath) -> bytes:
        with self._lock:
            running = self._running[command]
        with running:
            with self._lock:
                if (output := self._outputs.get(command)) is not None:
                    self._outputs.move_to_end(command)
            if output is None:
                self._keep(command, output := _run(command, scp))
        if isinstance(output, FileError):
            raise FileError(*output.args)
        return output

    def _keep(self, command: str, output: bytes | FileError) -> None:
        with self._lock:
            self._outputs[command] = output
            self._size += sys.getsizeof(output)
            while self._size > _KEPT_BYTES and len(self._outputs) > _MIN_KEPT:
                self._size -= sys.getsizeof(self._outputs.popitem(last=False)[1])


def _run(command: str, scp: StrPath) -> bytes | FileError:
    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if not done.returncode:
        return done.stdout
    said = done.stderr.decode(errors="replace").strip().splitlines()[-1:]
    failure = f'the command "{command}" failed with status {done.returncode}'
    return FileError(scp, ": ".join([failure, *said]))
