"""Transcripts as files. The extension chooses the format."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from wfst_asr import storage
from wfst_asr.errors import OptionError, StrPath
from wfst_asr.lattice.hypothesis import Hypothesis, Span


def _text(name: str, hypothesis: Hypothesis) -> str:
    return f"{name} {hypothesis.text}".rstrip(" ") + "\n"


def _ctm(name: str, hypothesis: Hypothesis) -> str:
    return "".join(
        f"{name} 1 {start:.2f} {end - start:.2f} {word}"
        + ("\n" if confidence is None else f" {confidence:.3f}\n")
        for word, start, end, confidence in hypothesis.words
    )


def _entry(hypothesis: Hypothesis) -> dict[str, object]:
    def spans(kind: str, items: tuple[Span, ...]) -> list[dict[str, object]]:
        return [
            {kind: text, "start": start, "end": end}
            | ({} if confidence is None else {"confidence": round(confidence, 3)})
            for text, start, end, confidence in items
        ]

    entry: dict[str, object] = {
        "text": hypothesis.text,
        "complete": hypothesis.complete,
        "words": spans("word", hypothesis.words),
    }
    if hypothesis.phones:
        entry["phones"] = spans("phone", hypothesis.phones)
    return entry


def _json_line(entry: dict[str, object]) -> str:
    return "\n" + json.dumps(entry, ensure_ascii=False)


def _ranked_text(name: str, ranking: Iterable[Hypothesis]) -> str:
    return "".join([_text(f"{name}-{rank}", each) for rank, each in enumerate(ranking, 1)])


def _ranked_ctm(name: str, ranking: Iterable[Hypothesis]) -> str:
    return "".join([_ctm(f"{name}-{rank}", each) for rank, each in enumerate(ranking, 1)])


def _ranked_json(name: str, ranking: Iterable[Hypothesis]) -> str:
    costs = ("cost", "acoustic_cost", "lm_cost", "lexical_cost")
    entries = [_entry(each) | {c: round(getattr(each, c), 4) for c in costs} for each in ranking]
    return _json_line({"id": name, "hypotheses": entries})


def _json(name: str, hypothesis: Hypothesis) -> str:
    return _json_line({"id": name, **_entry(hypothesis)})


@dataclass(frozen=True)
class _Format:
    entry: Callable[[str, Hypothesis], str]
    ranking: Callable[[str, Iterable[Hypothesis]], str]
    has_confidences: bool
    opening: str = ""
    separator: str = ""
    closing: str = ""


_FORMATS = {
    ".txt": _Format(_text, _ranked_text, False),
    ".ctm": _Format(_ctm, _ranked_ctm, True),
    ".json": _Format(_json, _ranked_json, True, "[", ",", "\n]\n"),
}
_UNSUPPORTED = (".srt", ".vtt", ".textgrid")


class TranscriptWriter:
    """Call it with an ID and a hypothesis."""

    def __init__(self, file: BinaryIO, form: _Format, flush: bool) -> None:
        self._file, self._form, self._flush, self._separator = file, form, flush, ""
        self.has_confidences = form.has_confidences

    def __call__(self, name: str, hypothesis: Hypothesis) -> None:
        self._write(self._form.entry(name, hypothesis))

    def add_ranking(self, name: str, ranking: Iterable[Hypothesis]) -> None:
        """An N-best list. Outside JSON, its entries have the IDs ID-1, ID-2 and so on."""
        self._write(self._form.ranking(name, ranking))

    def _write(self, text: str) -> None:
        self._file.write((self._separator + text).encode(errors="surrogateescape"))
        self._separator = self._form.separator
        if self._flush:
            self._file.flush()


@contextmanager
def transcript_writer(
    path: StrPath | None, default_format: str = ".txt"
) -> Iterator[TranscriptWriter]:
    """With no path, text goes to standard output as it comes."""
    suffix = Path(path or "").suffix.lower()
    if suffix in _UNSUPPORTED:
        raise OptionError(f"{path}: transcripts are written as .txt, .ctm or .json")
    form = _FORMATS.get(suffix, _FORMATS[default_format])
    to_screen = path is None or path == "-"
    with nullcontext(sys.stdout.buffer) if to_screen else storage.replacing(path or "") as file:
        file.write(form.opening.encode())
        yield TranscriptWriter(file, form, to_screen)
        file.write(form.closing.encode())
