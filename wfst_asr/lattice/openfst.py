"""Lattices to and from pywrapfst."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wfst_asr.errors import OptionError
from wfst_asr.fst.flat import ARC, Fst
from wfst_asr.fst.openfst import from_openfst, to_openfst
from wfst_asr.lattice.assembly import assemble, word_symbols
from wfst_asr.lattice.base import AnyLattice, BaseLattice


def to_fst(lattice: BaseLattice) -> Any:
    arcs = np.empty(len(lattice.arcs), ARC)
    arcs["ilabel"] = arcs["olabel"] = lattice.arcs["word"]
    arcs["cost"], arcs["next"] = lattice.costs(), lattice.arcs["target"]
    finals = np.full(len(lattice.frames), np.inf, np.float32)
    finals[-1] = 0
    words = lattice.symbols.words
    return to_openfst(Fst(lattice.first_arcs, arcs, finals), words, words)


def from_fst(
    kind: type[AnyLattice],
    source: Any,
    words: Sequence[str] | None,
    frames: ArrayLike | None,
    frame_shift: float,
) -> AnyLattice:
    fst, _, symbols = from_openfst(source)
    names = symbols if words is None else dict(enumerate(words))
    if names is None:
        raise OptionError("the FST has no output symbols, so its words must be given")
    arcs = fst.all_arcs(fst.arcs["cost"] != np.inf)
    labels, numbers = np.unique(np.append(arcs.olabel, 0), return_inverse=True)
    if nameless := [label for label in labels[1:].tolist() if label not in names]:
        raise OptionError(f"the FST's output label {nameless[0]} stands for no word")
    known = {"<eps>": 0}
    spelled = [known.setdefault(names[label], len(known)) for label in labels[1:].tolist()]

    times = np.zeros(fst.num_states) if frames is None else np.array(frames, float)
    if times.shape != (fst.num_states,) or not 1e-6 <= frame_shift <= 1e3:
        raise OptionError(f"the FST needs {fst.num_states} frames and a positive frame shift")
    times[[0, source.start()]] = times[[source.start(), 0]]  # as reading renumbered the states
    finals, end = np.flatnonzero(fst.finals != np.inf), fst.num_states
    table = np.zeros((len(numbers) - 1 + len(finals), 6))
    table[:, 0] = np.append(arcs.source, finals)
    table[:, 1] = np.append(arcs.next, np.full(len(finals), end))
    table[: len(numbers) - 1, 2] = np.array([0, *spelled])[numbers[:-1]]
    table[:, 3] = np.append(arcs.cost, fst.finals[finals])
    try:
        parts = assemble(table, np.append(times, times[finals].max(initial=0)), 0, end, 1.0)
    except ValueError as error:
        raise OptionError(f"the FST is not a lattice: {error}") from error
    return kind(*parts, word_symbols(list(known)), frame_shift, 1.0, "none")
