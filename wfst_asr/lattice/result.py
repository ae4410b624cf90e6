"""An utterance's lattice, and the reading of it that is reported."""

from dataclasses import dataclass, replace
from functools import cached_property

from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.lattice.lattice import Lattice


@dataclass(frozen=True, repr=False)
class Result:
    """What was heard in one utterance or recording."""

    id: str
    lattice: Lattice
    with_phones: bool = False
    by_consensus: bool = False
    """Whether the words are those with the fewest expected errors, and not the best path's."""
    forced: bool = False
    """Whether the words were given, so that they have no confidences."""
    start: float = 0.0
    """Where in a stream the lattice begins, in seconds. The words' times include it."""
    settled: Hypothesis | None = None
    """The best path, where decoding has read it already: under a grammar, or piece by piece."""

    def _reading(self, confidences: bool) -> Hypothesis:
        settled = self.settled
        if self.by_consensus and not (settled and (settled.rule or settled.rejected)):
            return self.lattice.consensus(confidences)
        if not settled:
            rated = confidences and not self.forced
            return self.lattice.best_path(phones=self.with_phones, confidences=rated)
        if self.with_phones:
            return replace(settled, phones=self.lattice.best_path(phones=True).phones)
        return settled

    def hypothesis(self, confidences: bool) -> Hypothesis:
        reading = self._reading(confidences)
        if not self.start:
            return reading
        words, phones = (
            tuple(Span(text, self._at(start), self._at(end), c) for text, start, end, c in spans)
            for spans in (reading.words, reading.phones)
        )
        return replace(reading, words=words, phones=phones, duration=self._at(reading.duration))

    def _at(self, seconds: float) -> float:
        return round(self.start + seconds, 6)

    @cached_property
    def best(self) -> Hypothesis:
        """Perhaps without confidences, which take longer."""
        return self.hypothesis(False)

    @property
    def text(self) -> str:
        return self.best.text

    @cached_property
    def words(self) -> tuple[Span, ...]:
        """Each with its start, end and confidence."""
        return self.hypothesis(True).words

    @property
    def rejected(self) -> bool:
        """Whether this was speech outside the grammar. There are then no words."""
        return self.best.rejected

    @property
    def rule(self) -> str | None:
        return self.best.rule

    @property
    def tags(self) -> tuple[str, ...]:
        return self.best.tags

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Result {self.id}: {'rejected' if self.rejected else repr(self.text)}>"
