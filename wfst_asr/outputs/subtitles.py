"""SubRip and WebVTT."""

import re
from collections.abc import Iterator

from wfst_asr.lattice.hypothesis import Hypothesis
from wfst_asr.outputs.base import Format
from wfst_asr.outputs.cues import cues

# Players read HTML's tags and entities in SubRip, and SubStation's {overrides} and \N too.
_MARKUP = re.compile(r"[<>{}\\]|&(?=#?\w+;)")
_TO_FULL_WIDTH = 0xFEE0
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class SubRip(Format):
    """Further entries continue the same recording, as those of a live stream do."""

    suffix, holds_one_recording, _decimal_mark = ".srt", True, ","

    def __init__(self) -> None:
        self._number = self._end = 0

    def entry(self, name: str, hypothesis: Hypothesis) -> Iterator[str]:
        for start, end, text in cues(hypothesis, self._end):
            self._number, self._end = self._number + 1, end
            times = f"{self._clock(start)} --> {self._clock(end)}"
            yield f"{self._number}\n{times}\n{self._escaped(text)}\n\n"

    def _clock(self, milliseconds: int) -> str:
        seconds, fraction = divmod(milliseconds, 1000)
        whole = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{whole}{self._decimal_mark}{fraction:03}"

    def _escaped(self, text: str) -> str:
        """The format has no escapes, so signs of markup take their full-width forms."""
        return _MARKUP.sub(lambda sign: chr(ord(sign[0]) + _TO_FULL_WIDTH), text)


class WebVtt(SubRip):
    suffix, opening, _decimal_mark = ".vtt", "WEBVTT\n\n", "."

    def _escaped(self, text: str) -> str:
        return text.translate(_ENTITIES)
