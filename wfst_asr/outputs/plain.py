"""Kaldi's text and NIST's CTM."""

from collections.abc import Iterator

from wfst_asr.lattice.hypothesis import Hypothesis
from wfst_asr.outputs.base import Format


class Text(Format):
    suffix = ".txt"

    def entry(self, name: str, hypothesis: Hypothesis) -> Iterator[str]:
        yield f"{name} {hypothesis.text}".rstrip(" ") + "\n"


class Ctm(Format):
    suffix, has_confidences = ".ctm", True

    def entry(self, name: str, hypothesis: Hypothesis) -> Iterator[str]:
        for word, start, end, confidence in hypothesis.words:
            rating = "" if confidence is None else f" {confidence:.3f}"
            yield f"{name} 1 {start:.2f} {end - start:.2f} {word}{rating}\n"
