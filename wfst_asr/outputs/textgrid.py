"""Praat's TextGrid, in its long text form."""

from collections.abc import Iterable, Iterator

from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.outputs.base import Format

_SHORTEST = 0.001  # Praat has no intervals of no length


def _intervals(spans: Iterable[Span], until: float = 0.0) -> Iterator[tuple[float, float, str]]:
    """The spans and the gaps between them, which tile the time from 0 on."""
    now = 0.0
    for text, start, end, _ in spans:
        if (start := round(start, 6)) > now:
            yield now, start, ""
            now = start
        end = round(end if end > now + 1e-6 else now + _SHORTEST, 6)
        yield now, end, text
        now = end
    if until > now:
        yield now, until, ""


def _number(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").removesuffix(".")


def _tier(number: int, name: str, spans: list[Span], until: float) -> Iterator[str]:
    yield (
        f"    item [{number}]:\n"
        '        class = "IntervalTier" \n'
        f'        name = "{name}" \n'
        "        xmin = 0 \n"
        f"        xmax = {_number(until)} \n"
        f"        intervals: size = {sum(1 for _ in _intervals(spans, until))} \n"
    )
    for index, (start, end, text) in enumerate(_intervals(spans, until), 1):
        quoted = text.replace('"', '""')
        yield (
            f"        intervals [{index}]:\n"
            f"            xmin = {_number(start)} \n"
            f"            xmax = {_number(end)} \n"
            f'            text = "{quoted}" \n'
        )


class TextGrid(Format):
    """The header counts what follows, so nothing is written before the last entry."""

    suffix, has_phones, holds_one_recording = ".TextGrid", True, True

    def __init__(self) -> None:
        self._words: list[Span] = []
        self._phones: list[Span] = []
        self._duration = _SHORTEST

    def entry(self, name: str, hypothesis: Hypothesis) -> Iterable[str]:
        self._words += hypothesis.words
        self._phones += hypothesis.phones
        self._duration = max(self._duration, round(hypothesis.duration, 6))
        return ()

    def closing(self) -> Iterator[str]:
        tiers = {"words": self._words} | ({"phones": self._phones} if self._phones else {})
        until = max(
            end for spans in tiers.values() for _, end, _ in _intervals(spans, self._duration)
        )
        yield (
            'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
            f"xmin = 0 \nxmax = {_number(until)} \n"
            f"tiers? <exists> \nsize = {len(tiers)} \nitem []: \n"
        )
        for number, (name, spans) in enumerate(tiers.items(), 1):
            yield from _tier(number, name, spans, until)
