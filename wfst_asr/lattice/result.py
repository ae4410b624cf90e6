"""An utterance's lattice, and the reading of it that is reported."""

from dataclasses import dataclass
from functools import cached_property

from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.lattice.lattice import Lattice


@dataclass(frozen=True, repr=False)
class Result:
    """What was heard in one utterance."""

    id: str
    lattice: Lattice
    with_phones: bool = False
    by_consensus: bool = False
    """Whether the words are those with the fewest expected errors, and not the best path's."""
    forced: bool = False
    """Whether the words were given, so that they have no confidences."""

    def hypothesis(self, confidences: bool) -> Hypothesis:
        if self.by_consensus:
            return self.lattice.consensus(confidences)
        rated = confidences and not self.forced
        return self.lattice.best_path(phones=self.with_phones, confidences=rated)

    @cached_property
    def best(self) -> Hypothesis:
        """Without confidences, which take longer."""
        return self.hypothesis(False)

    @property
    def text(self) -> str:
        return self.best.text

    @cached_property
    def words(self) -> tuple[Span, ...]:
        """Each with its start, end and confidence."""
        return self.hypothesis(True).words

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Result {self.id}: {self.text!r}>"
