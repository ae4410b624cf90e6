"""Reads CTM files: a line of ``ID channel start duration word [confidence]`` for each word."""

from wfst_asr.data.text import read_lines, split_fields
from wfst_asr.errors import FileError, StrPath
from wfst_asr.lattice.hypothesis import Hypothesis, Span

_MAX_SECONDS = 1e9


def _number(text: str, meaning: str, most: float) -> float:
    try:
        if 0 <= (value := float(text)) <= most:
            return value
    except ValueError:
        pass
    raise ValueError(f'the {meaning} "{text[:30]}" is not a number from 0 to {most:g}')


def _word(fields: list[str]) -> Span:
    if len(fields) not in (5, 6):
        raise ValueError(
            f'expected "ID channel start duration word [confidence]", not {len(fields)} fields'
        )
    start = _number(fields[2], "start", _MAX_SECONDS)
    end = round(start + _number(fields[3], "duration", _MAX_SECONDS), 6)
    if fields[5:] in ([], ["NA"]):
        return Span(fields[4], start, end)
    # Posteriors that other programs add up can come out a little above 1.
    return Span(fields[4], start, end, min(_number(fields[5], "confidence", 1.01), 1.0))


def read_ctm(path: StrPath) -> dict[str, Hypothesis]:
    """The words of each ID, in order of time."""
    words: dict[str, list[Span]] = {}
    channels: dict[str, str] = {}
    for number, line in read_lines(path):
        if line.startswith(";;"):
            continue
        fields = split_fields(line)
        try:
            words.setdefault(fields[0], []).append(_word(fields))
        except ValueError as error:
            raise FileError(path, str(error), number) from None
        if channels.setdefault(fields[0], fields[1]) != fields[1]:
            problem = f'"{fields[0]}" has a second channel; give each channel an ID of its own'
            raise FileError(path, problem, number)
    return {
        name: Hypothesis(tuple(sorted(spans, key=lambda span: span.start)))
        for name, spans in words.items()
    }
