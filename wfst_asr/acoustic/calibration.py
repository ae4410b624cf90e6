"""The weights that turn what a lattice shows about a word into the chance that it is right."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from wfst_asr import storage
from wfst_asr.typed import fields_of


class Calibration(NamedTuple):
    """A logistic regression. The defaults were fitted on read English speech."""

    bias: float = 0.28
    log_odds: float = 0.44
    """Of the word's posterior."""
    entropy: float = -0.29
    """Of the words that compete for its place."""
    rivals: float = -0.38
    """The log of the number of those words."""
    context: float = -0.1
    """The mean of the same for the two places on each side."""
    duration: float = -0.41
    """The log of its length in seconds."""

    @classmethod
    def from_stored(cls, weights: Mapping[str, float] | None) -> Self:
        self = cls(**fields_of(cls, weights or {}))
        storage.require(max(map(abs, self)) < 1e6, "its calibration is out of range")
        return self

    def stored(self) -> dict[str, float] | None:
        """None for the defaults, so that a file follows them when they improve."""
        return None if self == Calibration() else self._asdict()
