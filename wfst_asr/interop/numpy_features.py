"""Matrices in numpy's own files, one for each utterance."""

import os
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wfst_asr.data.folder_layout import is_audio
from wfst_asr.data.tables import as_id
from wfst_asr.errors import FileError
from wfst_asr.features.batch import StoredFeatures

_NAME = re.compile(r"[^.].*\.npy", re.IGNORECASE | re.DOTALL)
# numpy reads the header with Python's parser, which gives up on deep nesting in the last two ways.
_BAD_HEADER = (
    ValueError,
    TypeError,
    OverflowError,
    SyntaxError,
    tokenize.TokenError,
    RecursionError,
    MemoryError,
)


@dataclass(frozen=True)
class NumpyMatrix(StoredFeatures):
    def matrix(self) -> np.ndarray:
        try:
            with Path(self.path).open("rb") as file:  # numpy allocates what a header claims to need
                if np.lib.format.read_magic(file) != (1, 0) and any(file.read(4)[2:]):
                    raise ValueError("its header is too long")
            # Mapped, so that a shape cannot ask for more memory than the file has.
            matrix = np.asarray(np.lib.format.open_memmap(self.path, "r"))
        except OSError as error:
            raise FileError(self.path, f"cannot be read: {error.strerror}") from error
        except _BAD_HEADER as error:
            raise FileError(self.path, f"is not a whole .npy file of numbers ({error})") from error
        if matrix.ndim == 3 and 1 in matrix.shape[:2]:  # a batch of one
            matrix = matrix[0] if len(matrix) == 1 else matrix[:, 0]
        if matrix.ndim != 2 or matrix.dtype.kind != "f":
            found = f"{matrix.dtype} in the shape {matrix.shape}"
            raise FileError(self.path, f"holds {found}, not a row of floats for each frame")
        return matrix


def holds_matrices(path: Path) -> bool:
    """Whether this is a .npy file, or a folder in which those are met before any audio."""
    for _, subfolders, files in os.walk(path):
        if "wav.scp" in files or any(is_audio(Path(file)) for file in files):
            return False
        if any(map(_NAME.fullmatch, files)):
            return True
        subfolders.sort()
    return not path.is_dir() and path.suffix.lower() == ".npy"


def numpy_entries(path: Path) -> Iterator[NumpyMatrix]:
    found = (file for file in path.rglob("*") if _NAME.fullmatch(file.name))
    for file in sorted(found) if path.is_dir() else [path]:
        yield NumpyMatrix(as_id(file.stem), as_id(file.stem), file)
