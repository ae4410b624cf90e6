"""One reading of an utterance: its words, their times, and what it costs."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple


class Span(NamedTuple):
    """A word or a phone, with its times in seconds from the start of the utterance."""

    text: str
    start: float
    end: float
    confidence: float | None = None
    """The estimated probability that the word is right, where that has been computed."""


@dataclass(frozen=True)
class Hypothesis:
    """Costs are negated natural logs, and are not scaled. Words chosen by a vote have NaN."""

    words: tuple[Span, ...]
    acoustic_cost: float = math.nan
    lm_cost: float = math.nan
    lexical_cost: float = math.nan
    """What pronunciations, optional silences and HMM transitions cost."""
    complete: bool = True
    """False if the audio ended where the graph allows no end, so that this is a partial path."""
    phones: tuple[Span, ...] = ()
    """Empty unless they were asked for."""
    cost: float = field(default=math.nan, compare=False)
    """The scaled total by which the path was ranked."""
    duration: float = field(default=0.0, compare=False)
    """The time at which the audio that it covers ends."""
    rejected: bool = False
    """True for speech that is outside a grammar. There are then no words."""
    rule: str | None = None
    """The grammar's public rule that the words match."""
    tags: tuple[str, ...] = ()
    """The grammar's tags along that match, in the order in which they were spoken."""

    @property
    def text(self) -> str:
        return " ".join([word.text for word in self.words])

    @property
    def graph_cost(self) -> float:
        return self.lm_cost + self.lexical_cost

    def __str__(self) -> str:
        return self.text
