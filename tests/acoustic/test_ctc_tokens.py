import pytest
from builders import written

from wfst_asr import FileError, Model
from wfst_asr.acoustic.ctc_tokens import Tokens


@pytest.mark.parametrize(
    "name, text",
    [
        ("vocab.json", '\ufeff{"a": 2, "[PAD]": 0, "é": 3, "|": 1}'),
        ("labels.JSON", '["", " ", "a", "e\\u0301"]'),
        ("tokens.txt", "<blank>\n<space>\na\né"),
        ("tokens.txt", "\ufeff-\r\n| \r\n\r\n \r\na\r\né\r\n"),
        ("tokens.txt", "_\n \na\né\n\n"),
        ("tokens.txt", "<blk> 0\né\t3\n▁ 1\na 2\n#0 4\n"),
        ("tokens.txt", "<blk> 0\n  1\na 2\né 3\n"),
    ],
)
def test_tokens_are_read_as_toolkits_write_them(tmp_path, name, text):
    tokens = Tokens.read(written(tmp_path / name, text))
    assert (tokens.blank, tokens.delimiter, tokens.names[2:]) == (0, 1, ["a", "é"])


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("t.txt", "<blk>\n▁the\ns\n", 'not word pieces or phones such as "▁the"'),
        ("t.txt", "|\na\n", "no token is known as a blank"),
        ("t.txt", "<blk>\na\n", "no token is known as a word delimiter"),
        ("t.txt", "<blk>\n|\na\na\n", '"a" comes twice'),
        ("t.txt", "<blk>\n|\n", "none of the tokens is a letter"),
        ("t.txt", "| 94802\nE 51860\n", "no token has the column 0"),
        ("t.txt", "<blk> 0\n| 1\na\n", "t.txt:3: expected"),
        ("t.txt", "\n".join(map(chr, range(0x4E00, 0x5300))), "over the limit of 1,000"),
        ("t.json", '{"eng": {"a": 0}}', "one map"),
        ("t.json", '{"a": 0,\n}', "t.json:2: is not JSON"),
    ],
    ids=lambda value: value[:12],
)
def test_tokens_that_cannot_be_used_are_refused_by_cause(tmp_path, name, text, message):
    with pytest.raises(FileError, match=message):
        Tokens.read(written(tmp_path / name, text))


def test_a_stored_model_keeps_its_tokens_and_frame_shift(tmp_path):
    model = Model.from_tokens(["a", "sp", "b", "nil"], 0.04, blank="nil", delimiter="sp")
    model.save(tmp_path / "model")
    again = Model.load(tmp_path / "model")
    assert (again.transitions.blank, again.phones.delimiter) == (3, 1)
    assert (again.pipeline.frame_shift, again.fingerprint) == (0.04, model.fingerprint)
