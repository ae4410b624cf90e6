"""OpenFst's binary files and numpy's."""

import struct

import numpy as np
from fuzz.harness import Target

from wfst_asr.fst.files import FST_MAGIC, format_fst, read_fst
from wfst_asr.fst.flat import Arcs, Fst
from wfst_asr.interop.numpy_features import NumpyMatrix


def const_fst(fst):
    header = struct.pack("<iiQqqq", 2, 0, 1, 0, fst.num_states, len(fst.arcs))
    rows = zip(fst.finals, fst.offsets, np.diff(fst.offsets), strict=False)
    states = b"".join(struct.pack("<fIIII", *row, 0, 0) for row in rows)
    return FST_MAGIC + b"\5\0\0\0const\10\0\0\0standard" + header + states + fst.arcs.tobytes()


def fst_seeds(folder):
    labels, words = [1, 2, 0, 1], ["<eps>", "ab", "c"]
    fst = Fst.from_arcs([Arcs([0, 0, 1, 1], labels, labels, 0.5, [1, 2, 0, 2])], [np.inf, 1, 0])
    forms = format_fst(fst), format_fst(fst, words, words, "log"), const_fst(fst)
    for number, data in enumerate(forms):
        (path := folder / f"{number}.fst").write_bytes(data)
        yield path


def use_fst(path):
    format_fst(read_fst(path).fst)


def npy_seeds(folder):
    for number, (shape, dtype) in enumerate([((3, 2), "<f4"), ((1, 2, 2), ">f8")]):
        np.save(path := folder / f"{number}.npy", np.ones(shape, dtype))
        yield path


def use_npy(path):
    np.array(NumpyMatrix("u", "u", path).matrix(), np.float32)


TARGETS = [
    Target("openfst", fst_seeds, use_fst),
    Target("npy", npy_seeds, use_npy, [b"O", b"V0", b"f2", b"True", b"()", b"[", b"{", b"'", b"L"]),
]
