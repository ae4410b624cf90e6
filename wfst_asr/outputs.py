"""Transcripts as files. The extension chooses the format."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from wfst_asr import storage
from wfst_asr.errors import OptionError, StrPath
from wfst_asr.lattice.hypothesis import Hypothesis, Span


def _text(name: str, hypothesis: Hypothesis) -> str:
    return f"{name} {hypothesis.text}".rstrip(" ") + "\n"


def _ctm(name: str, hypothesis: Hypothesis) -> str:
    return "".join(
        f"{name} 1 {start:.2f} {end - start:.2f} {word}\n" for word, start, end in hypothesis.words
    )


def _json(name: str, hypothesis: Hypothesis) -> str:
    def spans(kind: str, items: tuple[Span, ...]) -> list[dict[str, object]]:
        return [{kind: text, "start": start, "end": end} for text, start, end in items]

    entry = {
        "id": name,
        "text": hypothesis.text,
        "complete": hypothesis.complete,
        "words": spans("word", hypothesis.words),
    }
    if hypothesis.phones:
        entry["phones"] = spans("phone", hypothesis.phones)
    return "\n" + json.dumps(entry, ensure_ascii=False)


@dataclass(frozen=True)
class _Format:
    entry: Callable[[str, Hypothesis], str]
    opening: str = ""
    separator: str = ""
    closing: str = ""


_FORMATS = {
    ".txt": _Format(_text),
    ".ctm": _Format(_ctm),
    ".json": _Format(_json, "[", ",", "\n]\n"),
}
_UNSUPPORTED = (".srt", ".vtt", ".textgrid")


@contextmanager
def transcript_writer(
    path: StrPath | None, default_format: str = ".txt"
) -> Iterator[Callable[[str, Hypothesis], None]]:
    """Gives ``add(id, hypothesis)``. With no path, text goes to standard output as it comes."""
    suffix = Path(path or "").suffix.lower()
    if suffix in _UNSUPPORTED:
        raise OptionError(f"{path}: transcripts are written as .txt, .ctm or .json")
    form, separator = _FORMATS.get(suffix, _FORMATS[default_format]), ""
    to_screen = path is None or path == "-"
    with nullcontext(sys.stdout.buffer) if to_screen else storage.replacing(path or "") as file:

        def add(name: str, hypothesis: Hypothesis) -> None:
            nonlocal separator
            file.write((separator + form.entry(name, hypothesis)).encode(errors="surrogateescape"))
            separator = form.separator
            if to_screen:
                file.flush()

        file.write(form.opening.encode())
        yield add
        file.write(form.closing.encode())
