"""Long runs of the targets in tests/fuzz/. Each fault is listed with a trial that replays it.

Under the sanitizers, with GCC:

    WFST_ASR_SANITIZED=1 pip install -e .
    export LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
    export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:quarantine_size_mb=16
    python scripts/fuzz.py --trials 100000
"""

import argparse
import faulthandler
import mmap
import os
import signal
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from wfst_asr import storage

# In the place of this folder, where this file would hide the package of the same name.
sys.path[0] = str(Path(__file__).resolve().parents[1] / "tests")

from fuzz.harness import MAX_CPU_SECONDS, Fuzzer, Hang, find_targets, place_of  # noqa: E402

USED, REFUSED, FAULTS = range(3)


def copy_stored_arrays() -> None:
    """The sanitizer sees the ends of an allocation, but not those of an array in a mapped file."""
    mapped = storage.Reader.array

    def array(*arguments, **keywords):
        copy = mapped(*arguments, **keywords).copy()
        copy.flags.writeable = False
        return copy

    storage.Reader.array = array


def work(fuzzer: Fuzzer, trials: range, counts: np.ndarray, deadline: float) -> None:
    seen = set()
    faulthandler.register(signal.SIGPROF, chain=True)
    with fuzzer.guarded():
        for number in trials[counts.sum() :]:
            if time.monotonic() > deadline:
                break
            # This signal kills a kernel that does not notice the harness's own.
            signal.setitimer(signal.ITIMER_PROF, 2 * MAX_CPU_SECONDS)
            try:
                counts[USED if fuzzer.trial(number) else REFUSED] += 1
            except (Exception, Hang) as error:
                counts[FAULTS] += 1
                if (place := place_of(error)) not in seen:
                    seen.add(place)
                    report(fuzzer, number, f"{place}: {str(error)[:100]!a}")


def report(fuzzer: Fuzzer, number: int, fault: str) -> None:
    print(f"{fuzzer.target.name} --replay {number}: {fault}", file=sys.stderr, flush=True)


def run(fuzzer: Fuzzer, trials: range, seconds: float) -> tuple[np.ndarray, float]:
    """The counts and the CPU time. A child does the work, and a new one follows a crash."""
    counts, spent = np.frombuffer(mmap.mmap(-1, 24), np.int64), 0.0
    deadline = time.monotonic() + seconds
    while True:
        if not (child := os.fork()):
            try:
                work(fuzzer, trials, counts, deadline)
                os._exit(0)
            finally:
                os._exit(1)
        _, status, usage = os.wait4(child, 0)
        spent += usage.ru_utime + usage.ru_stime
        if not status:
            return counts, spent
        report(fuzzer, trials[counts.sum()], f"died ({os.waitstatus_to_exitcode(status)})")
        counts[FAULTS] += 1
        fuzzer.restore()


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("targets", nargs="*", default=["*"], help="names or patterns")
    parser.add_argument("--trials", type=int, default=2000, help="for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first trial")
    parser.add_argument("--seconds", type=float, default=np.inf, help="at most, for each target")
    parser.add_argument("--replay", type=int, help="run this trial alone, and show its traceback")
    options = parser.parse_args()
    targets = find_targets()
    names = [name for name in targets if any(fnmatch(name, each) for each in options.targets)]
    if not names:
        parser.error(f"the targets are {', '.join(targets)}")
    copy_stored_arrays()
    faults = 0
    print("| Target | Inputs | Used | Refused | Faults | CPU s |\n|---|--:|--:|--:|--:|--:|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["WFST_ASR_CACHE"] = str(Path(folder, "cache"))
            Path(folder, "seeds").mkdir()
            fuzzer = Fuzzer(targets[name], Path(folder, "seeds"))
            if options.replay is not None:
                with fuzzer.guarded():
                    print(name, "used" if fuzzer.trial(options.replay) else "refused")
                continue
            sys.stdout.flush()
            trials = range(options.first, options.first + options.trials)
            counts, spent = run(fuzzer, trials, options.seconds)
        cells = (f"{count:,.0f}" for count in (counts.sum(), *counts, spent))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        faults += counts[FAULTS]
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
