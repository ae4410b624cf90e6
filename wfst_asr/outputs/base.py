"""What every format of transcripts provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from wfst_asr.errors import OptionError
from wfst_asr.lattice.hypothesis import Hypothesis


class Format(ABC):
    """Makes the text of one file, in pieces, so that hours of words never lie in one string."""

    suffix: str
    opening = ""
    has_confidences = False
    has_phones = False
    """Whether it shows phones without being asked to."""
    holds_one_recording = False

    @abstractmethod
    def entry(self, name: str, hypothesis: Hypothesis) -> Iterable[str]: ...

    def ranking(self, name: str, ranking: Iterable[Hypothesis]) -> Iterable[str]:
        if self.holds_one_recording:
            raise OptionError(f"{self.suffix} cannot hold N-best lists; use .txt, .ctm or .json")
        for rank, each in enumerate(ranking, 1):
            yield from self.entry(f"{name}-{rank}", each)

    def closing(self) -> Iterable[str]:
        return ()
