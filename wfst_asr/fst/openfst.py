"""The bridge to OpenFst's pywrapfst, which is imported only when it is needed."""

import marshal
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wfst_asr.errors import LimitError, WfstAsrError
from wfst_asr.fst.files import LabelledFst, format_fst, parse_fst
from wfst_asr.fst.flat import Fst

DELTA = 1 / 1024  # costs closer than this count as equal, here and in the kernels
_ELEMENT_BYTES = 64  # the memory that OpenFst may take for each element that the kernel may
_EPSILON_BYTES = 2_000_000_000


def library() -> Any:
    try:
        import pywrapfst
    except ImportError as error:
        raise WfstAsrError(
            "this needs OpenFst's pywrapfst, which comes with pynini: `pip install pynini` "
            "on x86-64 Linux, or `conda install -c conda-forge pynini` elsewhere"
        ) from error
    return pywrapfst


def to_openfst(
    fst: Fst,
    input_symbols: Sequence[str] | None = None,
    output_symbols: Sequence[str] | None = None,
    arc_type: str = "standard",
) -> Any:
    return library().Fst.read_from_string(format_fst(fst, input_symbols, output_symbols, arc_type))


def from_openfst(fst: Any, name: str = "the FST") -> LabelledFst:
    return parse_fst(fst.write_to_string(), name)


def _run(operation: str, *inputs: bytes, memory: int) -> Fst:
    """pywrapfst holds the GIL and ignores signals, so only a process can be stopped or bounded."""
    import subprocess

    library()
    memory = min(memory, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 4)
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("openfst_process.py")],
        input=marshal.dumps((sys.path, memory, operation, DELTA, inputs)),
        capture_output=True,
    )
    if not done.returncode:
        return parse_fst(done.stdout, "OpenFst's result").fst
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode == -signal.SIGKILL or re.search("bad_alloc|MemoryError|allocate mem", said):
        raise LimitError(f"OpenFst's {operation} was still growing at {memory / 1e9:.1f} GB")
    raise WfstAsrError(f"OpenFst's {operation} failed with status {done.returncode}: {said[-300:]}")


def determinize_composition(left: Fst, right: Fst, max_elements: int) -> Fst:
    inputs = (format_fst(fst, None, None, "log") for fst in (left, right))
    return _run("determinization", *inputs, memory=_ELEMENT_BYTES * max_elements)


def minimize(fst: Fst) -> Fst:
    """Minimize with labels and weights encoded, so that nothing is pushed."""
    return _run("minimization", format_fst(fst), memory=sys.maxsize)


def remove_epsilons(fst: Fst, name: str = "the FST") -> Fst:
    try:
        return _run("removal of epsilons", format_fst(fst), memory=_EPSILON_BYTES)
    except LimitError as error:
        raise LimitError(f"{name} has too large a cycle of epsilons: {error}") from None
