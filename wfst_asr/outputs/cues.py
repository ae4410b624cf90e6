"""Cuts timed words into subtitles that can be read. Times are in milliseconds."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from wfst_asr.data.words import is_unknown
from wfst_asr.lattice.hypothesis import Hypothesis, Span

LINE_LENGTH = 42
SHORTEST, LONGEST = 1000, 7000
_LONG_PAUSE = 1000  # no cue stays up across one
_CLEAR_PAUSE = 300  # from here on, a pause is reason enough for a new cue
_LINGER = 300
_OMISSION = "…"


class Cue(NamedTuple):
    start: int
    end: int
    text: str


def _phrases(spans: Iterable[Span]) -> Iterator[list[Cue]]:
    """The words between long pauses. Unknown words in a row become one ellipsis."""
    phrase: list[Cue] = []
    for text, start, end, _ in spans:
        word = Cue(round(1000 * start), round(1000 * end), _OMISSION if is_unknown(text) else text)
        if phrase and word.start - phrase[-1].end >= _LONG_PAUSE:
            yield phrase
            phrase = []
        if phrase and word.text == phrase[-1].text == _OMISSION:
            word = word._replace(start=phrase.pop().start)
        phrase.append(word)
    if phrase:
        yield phrase


def _cuts(words: list[Cue]) -> list[int]:
    """The cheapest way to cut a phrase: at pauses, into cues of even length, none of them brief."""
    edges = list(accumulate((len(word.text) + 1 for word in words), initial=0))
    # The word after the longest line that starts at each. A word too long for any has its own.
    line_ends = [
        max(bisect_right(edges, edge + LINE_LENGTH + 1) - 1, min(at + 1, len(words)))
        for at, edge in enumerate(edges)
    ]
    pauses = (max(after.start - before.end, 0) for before, after in pairwise(words))
    cut_costs = [*(2 - 2.4 * min(pause / _CLEAR_PAUSE, 1) ** 0.5 for pause in pauses), 0]
    costs, choices = [0.0] * len(edges), [0] * len(words)
    for first in reversed(range(len(words))):
        start = words[first].start
        offers: list[tuple[float, int]] = []
        for last in range(first, line_ends[line_ends[first]]):
            length = words[last].end - start
            if length > LONGEST and offers:
                break
            fullness = (edges[last + 1] - edges[first]) / (2 * LINE_LENGTH)
            brevity = 6 * (1 - length / (1.5 * SHORTEST)) if length < 1.5 * SHORTEST else 0
            offers.append((fullness**2 + brevity + cut_costs[last] + costs[last + 1], last + 1))
        costs[first], choices[first] = min(offers)
    cuts = [0]
    while cuts[-1] < len(words):
        cuts.append(choices[cuts[-1]])
    return cuts


def _balanced(words: list[str]) -> str:
    text = " ".join(words)
    if len(text) <= LINE_LENGTH or len(words) == 1:
        return text
    ends = accumulate(len(word) + 1 for word in words[:-1])
    end = min(ends, key=lambda end: max(end - 1, len(text) - end))
    return f"{text[: end - 1]}\n{text[end:]}"


def _spoken(spans: Iterable[Span]) -> Iterator[Cue]:
    for words in _phrases(spans):
        for first, last in pairwise(_cuts(words)):
            text = _balanced([word.text for word in words[first:last]])
            if text != _OMISSION:
                yield Cue(words[first].start, words[last - 1].end, text)


def cues(hypothesis: Hypothesis, earliest: int = 0) -> Iterator[Cue]:
    """Each stays up a little after its words, but not into the next, nor past the audio's end."""
    ending = Cue(round(1000 * hypothesis.duration), 0, "")
    for cue, following in pairwise(chain(_spoken(hypothesis.words), [ending])):
        start = max(cue.start, earliest)
        room = max(following.start, cue.end) if following is ending else following.start
        wanted = max(cue.end + _LINGER, start + SHORTEST)
        earliest = max(min(wanted, room, start + LONGEST), start + 1)
        yield Cue(start, earliest, cue.text)
