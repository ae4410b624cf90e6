"""JSON, as one array or as one object a line."""

import json
from collections.abc import Iterable, Iterator, Sequence

from wfst_asr.lattice.hypothesis import Hypothesis, Span
from wfst_asr.outputs.base import Format

_COSTS = ("cost", "acoustic_cost", "lm_cost", "lexical_cost")
_SPANS_AT_ONCE = 1000
_encode = json.JSONEncoder(ensure_ascii=False).encode


def _spans(kind: str, spans: Sequence[Span]) -> Iterator[str]:
    yield f', "{kind}s": ['
    for first in range(0, len(spans), _SPANS_AT_ONCE):
        block = [
            {kind: text, "start": start, "end": end}
            | ({} if confidence is None else {"confidence": round(confidence, 3)})
            for text, start, end, confidence in spans[first : first + _SPANS_AT_ONCE]
        ]
        yield ", " * bool(first) + _encode(block)[1:-1]
    yield "]"


def _object(hypothesis: Hypothesis, **fields: object) -> Iterator[str]:
    fields |= {"text": hypothesis.text, "complete": hypothesis.complete}
    for name in ("rejected", "rule", "tags"):
        if value := getattr(hypothesis, name):
            fields[name] = value
    yield _encode(fields)[:-1]
    yield from _spans("word", hypothesis.words)
    if hypothesis.phones:
        yield from _spans("phone", hypothesis.phones)
    yield "}"


def _ranking(name: str, ranking: Iterable[Hypothesis]) -> Iterator[str]:
    yield f'{{"id": {_encode(name)}, "hypotheses": ['
    for rank, each in enumerate(ranking):
        yield ", " * bool(rank)
        yield from _object(each, **{cost: round(getattr(each, cost), 4) for cost in _COSTS})
    yield "]}"


class JsonLines(Format):
    suffix, has_confidences = ".jsonl", True

    def entry(self, name: str, hypothesis: Hypothesis) -> Iterator[str]:
        return self._line(_object(hypothesis, id=name))

    def ranking(self, name: str, ranking: Iterable[Hypothesis]) -> Iterator[str]:
        return self._line(_ranking(name, ranking))

    def _line(self, pieces: Iterator[str]) -> Iterator[str]:
        yield from pieces
        yield "\n"


class Json(JsonLines):
    suffix, opening, _separator = ".json", "[", "\n"

    def _line(self, pieces: Iterator[str]) -> Iterator[str]:
        yield self._separator
        yield from pieces
        self._separator = ",\n"

    def closing(self) -> Iterator[str]:
        yield "\n]\n"
