import bz2
import gzip
import lzma
import random

import pytest

from wfst_asr.data import text
from wfst_asr.data.text import MAX_LINE_LENGTH, open_bytes, read_lines, split_fields
from wfst_asr.errors import FileError

PACKERS = {".gz": gzip.compress, ".xz": lzma.compress, ".bz2": bz2.compress}


@pytest.mark.parametrize(
    "saved",
    [
        "café a\n\nб b\n",
        "café a\r\n\r\nб b\r\n",
        "café a\r\rб b",
        "\ufeffcafé a\n\n\ufeffб b\n",
        "  cafe\u0301 a\t\n \t\nб b \n\n\n",
    ],
)
def test_lines_are_the_same_however_they_were_saved(tmp_path, saved):
    (tmp_path / "é f").write_bytes(saved.encode())
    assert list(read_lines(tmp_path / "é f")) == [(1, "café a"), (3, "б b")]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 5001), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_refused_at_its_line(tmp_path, encoding, line):
    (tmp_path / "f").write_bytes(("plain\n" * 5000 + "café\n").encode(encoding))
    with pytest.raises(FileError, match=f"f:{line}: .*save the file as UTF-8"):
        list(read_lines(tmp_path / "f"))


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files_are_read_by_extension(tmp_path, suffix):
    (path := tmp_path / f"f{suffix}").write_bytes(PACKERS[suffix](b"one\ntwo\n"))
    assert list(read_lines(path)) == [(1, "one"), (2, "two")]


@pytest.mark.parametrize("suffix", PACKERS)
def test_damaged_compressed_files_are_file_errors(tmp_path, suffix):
    packed = PACKERS[suffix](random.Random(0).randbytes(2000))
    for damaged in (packed[:-20], packed[:40] + bytes(50) + packed[90:], b"never compressed"):
        (path := tmp_path / f"f{suffix}").write_bytes(damaged)
        with pytest.raises(FileError, match=r"truncated|damaged"), open_bytes(path) as stream:
            stream.read()


def test_a_missing_file_or_a_folder_is_a_file_error(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(FileError, match="cannot be read"):
            list(read_lines(path))


def test_a_line_past_the_limit_is_refused(tmp_path):
    (tmp_path / "f").write_text("a" * MAX_LINE_LENGTH + "\n" + "a" * (MAX_LINE_LENGTH + 1) + "\n")
    with pytest.raises(FileError, match=r"f:2: .*limit"):
        list(read_lines(tmp_path / "f"))


def test_a_no_break_space_stays_inside_its_field():
    assert split_fields("a\u00a0b \t c") == ["a\u00a0b", "c"]


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_file_that_expands_hugely_is_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(text, "MAX_FREE_BYTES", 200_000)
    (path := tmp_path / f"f{suffix}").write_bytes(PACKERS[suffix](b"a\n" * 1_000_000))
    with pytest.raises(FileError, match="expands past the limit of 200,000 bytes"):
        list(read_lines(path))
    for data in (b"a\n" * 90_000, random.Random(0).randbytes(150_000).hex().encode()):
        path.write_bytes(PACKERS[suffix](data))
        with open_bytes(path) as stream:
            assert stream.read() == data


def test_a_pile_of_accents_is_refused(tmp_path):
    (tmp_path / "f").write_bytes(("─" * 2000 + "\na" + "\u0316\u0301" * 501).encode())
    with pytest.raises(FileError, match=r"f:2: .*1,000 accents"):
        list(read_lines(tmp_path / "f"))
