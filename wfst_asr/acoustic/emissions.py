"""What the search needs of an acoustic model: a score for each frame and pdf."""

from typing import ClassVar, Protocol

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.gmm import Gmms, Occupancy
from wfst_asr.acoustic.softmax import Softmax
from wfst_asr.acoustic.streams import DENSITIES, Densities, Streams


class Scorer(Protocol):
    """Scores are log-likelihoods. Each frame's may all be off by one constant."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """A C-ordered float32 matrix, with a row for each frame and a column for each pdf."""

    def select(self, pdfs: np.ndarray) -> "Scorer":
        """A scorer of these pdfs alone, so that a small graph pays for no others."""

    def pairs(self, features: np.ndarray, occupancy: Occupancy) -> np.ndarray:
        """The scores of these frames under these pdfs alone."""


class Emissions(Protocol):
    """The output densities of a model's HMM states."""

    kind: ClassVar[str]

    @property
    def num_pdfs(self) -> int: ...

    @property
    def dimension(self) -> int: ...

    @property
    def scorer(self) -> Scorer: ...

    @property
    def summary(self) -> str:
        """Their kind and size, in a few words."""

    def write(self, writer: storage.Writer, name: str) -> None: ...


def read_emissions(reader: storage.Reader) -> Emissions:
    kind = reader.meta.get("emissions", Gmms.kind)
    kinds: dict[str, type[Densities | Softmax | Streams]] = {
        Softmax.kind: Softmax,
        Streams.kind: Streams,
        **DENSITIES,
    }
    return kinds[kind].read(reader, kind)
