"""The program that runs one of OpenFst's operations for ``openfst.py``, within a memory limit.

It imports nothing of the package, so that it starts at once.
"""

import marshal
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides, and kills it
    sys.path, memory, operation, delta, inputs = marshal.loads(sys.stdin.buffer.read())
    pywrapfst: Any = import_module("pywrapfst")

    for kind, limit in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, memory):
        with suppress(ValueError, OSError):  # there is a lower limit already
            resource.setrlimit(kind, (limit, limit))
    fst, *others = map(pywrapfst.Fst.read_from_string, inputs)
    del inputs
    if operation == "determinization":
        fst = pywrapfst.compose(fst.arcsort("olabel"), others.pop().arcsort("ilabel"))
        fst = pywrapfst.determinize(fst, delta=delta)
    elif operation == "minimization":
        fst = pywrapfst.arcmap(fst, delta=delta, map_type="quantize")
        mapper = pywrapfst.EncodeMapper("standard", encode_labels=True, encode_weights=True)
        fst.encode(mapper).minimize(allow_nondet=True).decode(mapper)
    else:
        fst.rmepsilon()
    if not fst.num_states():  # where nothing is accepted, the kernels leave the start
        fst.set_start(fst.add_state())
    sys.stdout.buffer.write(fst.write_to_string())


if __name__ == "__main__":
    main()
