import io
import json
import re
import sys
from types import SimpleNamespace

import pytest

from wfst_asr import FileError, Hypothesis, OptionError, Span
from wfst_asr.outputs import transcript_writer

HELLO = Hypothesis((Span("hello", 0.5, 1.0, 0.9),), duration=2.0)


def write(path, names, default=".txt", hypothesis=HELLO, **options):
    with transcript_writer(path, default, options.pop("count", len(names)), **options) as add:
        for name in names:
            add(name, hypothesis)


def listing(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".wfst-asr-results")


def tiers(path):
    """Praat's own rule: only numbers and quoted strings count, and labels are comments."""
    tokens = re.findall(r'"(?:[^"]|"")*"|(?<= )[\d.]+(?= )', path.read_text())
    values = iter(t[1:-1].replace('""', '"') if t[0] == '"' else float(t) for t in tokens)

    def take(count):
        return tuple(next(values) for _ in range(count))

    *head, end, size = take(5)
    found = {}
    for _ in range(int(size)):
        kind, name, *extent, count = take(5)
        assert (kind, extent) == ("IntervalTier", [0, end])
        found[name] = [take(3) for _ in range(int(count))]
    assert head == ["ooTextFile", "TextGrid", 0] and not list(values)
    return found


def test_a_textgrid_fills_its_gaps_and_quotes_its_words(tmp_path):
    words = Span('"a"', 0.5, 1), Span("<b>", 0.9, 1.5), Span("é", 1.5, 1.5)
    hypothesis = Hypothesis(words, phones=(Span("AH", 0, 1),), duration=36000.25)
    write(tmp_path / "a.textgrid", ["u"], hypothesis=hypothesis)
    assert tiers(tmp_path / "a.textgrid") == {
        "words": [
            (0, 0.5, ""),
            (0.5, 1, '"a"'),
            (1, 1.5, "<b>"),
            (1.5, 1.501, "é"),
            (1.501, 36000.25, ""),
        ],
        "phones": [(0, 1, "AH"), (1, 36000.25, "")],
    }


def test_a_stream_makes_one_textgrid_even_in_a_folder(tmp_path):
    with transcript_writer(tmp_path, format="TextGrid") as add:
        add("first", HELLO)
        add("second", Hypothesis((Span("again", 2, 3),), duration=3))
    assert listing(tmp_path) == ["first.TextGrid"]
    assert tiers(tmp_path / "first.TextGrid") == {
        "words": [(0, 0.5, ""), (0.5, 1, "hello"), (1, 2, ""), (2, 3, "again")]
    }


def test_json_has_a_grammars_fields_only_when_they_are_set(tmp_path):
    many = tuple(Span('"', at, at + 1) for at in range(2001))
    with transcript_writer(tmp_path / "a.json") as add:
        add("a", Hypothesis((), rejected=True))
        add("b", Hypothesis(many, rule="go", tags=("x", "y")))
    first, second = json.loads((tmp_path / "a.json").read_text())
    assert first == {"id": "a", "text": "", "complete": True, "rejected": True, "words": []}
    assert (second["rule"], second["tags"]) == ("go", ["x", "y"]) and "rejected" not in second
    assert second["words"] == [{"word": '"', "start": at, "end": at + 1} for at in range(2001)]


@pytest.mark.parametrize(("form", "ending"), [("jsonl", b"}]}\n"), ("vtt", b"hello\n\n")])
def test_standard_output_has_each_result_at_once(monkeypatch, form, ending):
    screen = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=io.BufferedWriter(screen)))
    with transcript_writer(format=form) as add:
        for number in 1, 2:
            add("u", HELLO)
            assert screen.getvalue().count(ending) == number


@pytest.mark.parametrize(
    ("path", "names", "default", "made"),
    [
        ("out.srt", "a", ".txt", "out.srt"),
        ("out.srt", "ab", ".txt", "out.srt/b.srt"),
        ("out.vtt/", "a", ".txt", "out.vtt/a.vtt"),
        ("out", "ab", ".txt", "out"),
        ("out", "a", ".ctm", "out/a.TextGrid"),
        ("out.times", "ab", ".ctm", "out.times"),
    ],
)
def test_the_path_and_the_count_choose_a_file_or_a_folder(tmp_path, path, names, default, made):
    write(f"{tmp_path}/{path}", names, default)
    assert (tmp_path / made).read_text().count("hello") == (len(names) if made == path else 1)


def test_ids_neither_escape_nor_collide(tmp_path):
    names = ["../up", "/root", "..", "", "a b", "A B", "a b~2", "a b", "nul", "é" * 300, "é" * 301]
    write(tmp_path / "out", names, format="srt")
    assert listing(tmp_path) == ["out"]
    found = listing(tmp_path / "out")
    assert len({name.lower() for name in found}) == len(names) and "a b.srt" in found
    assert not any(name.startswith(".") for name in found)


def test_only_untouched_results_are_replaced(tmp_path):
    (tmp_path / "theirs.srt").write_text("mine")
    (tmp_path / "link.srt").symlink_to(tmp_path / "elsewhere")
    write(tmp_path, ["kept", "edited"], format="srt")
    (tmp_path / "edited.srt").write_text("mine")
    write(tmp_path, ["kept"], hypothesis=Hypothesis((Span("new", 0, 1),)), format="srt")
    assert "new" in (tmp_path / "kept.srt").read_text()
    for name in "theirs", "edited", "link":
        with pytest.raises(FileError, match="will not be overwritten"):
            write(tmp_path, [name], format="srt")
    assert (tmp_path / "theirs.srt").read_text() == (tmp_path / "edited.srt").read_text() == "mine"
    assert not (tmp_path / "elsewhere").exists()


def test_what_cannot_be_written_is_refused_at_the_start(tmp_path):
    write(tmp_path / "a.srt", "a")
    with pytest.raises(FileError, match="is a file"):
        write(tmp_path / "a.srt", [], count=2)
    with pytest.raises(OptionError, match="name a folder"):
        write(None, [], count=2, format="srt")
    with pytest.raises(OptionError, match="--format"):
        write(f"{tmp_path}/new/", [])
    with pytest.raises(OptionError, match="not one of"):
        write(None, [], format="doc")
