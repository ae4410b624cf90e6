"""The pages that list names and flags list the real ones."""

import inspect
import re
from pathlib import Path

import pytest

import wfst_asr
from wfst_asr.cli import COMMANDS, main

DOCS = Path(__file__).parents[1] / "docs"


def rows(page):
    """The pieces of code in each cell of each row of its tables."""
    lines = (DOCS / page).read_text(encoding="utf-8").splitlines()
    cells = (line.split(" | ") for line in lines if line.startswith("| "))
    return [[re.findall("`(.*?)`", cell) for cell in row] for row in cells if "`" in row[0]]


API = {row[0][0].partition("(")[0]: (row[0][0], row[2]) for row in rows("api.md")}


def as_listed(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(default=each.empty, annotation=each.empty) for each in parameters]
    text = str(inspect.Signature([each for each in bare if each.name != "self"]))
    return name + text.replace(", /", "")


def test_the_api_page_has_every_public_name():
    assert sorted(API) == sorted(wfst_asr.__all__)


@pytest.mark.parametrize("name", API)
def test_the_api_page_has_true_signatures_and_members(name):
    (shown, members), owner = API[name], getattr(wfst_asr, name)
    if "(" in shown or not inspect.isclass(owner):
        assert shown == as_listed(name, owner)
    for member in members:
        if "(" in member:
            method = member.partition("(")[0]
            assert member == as_listed(method, getattr(owner, method))
        elif not hasattr(owner, member):
            own = (each for each in owner.__mro__ if each.__module__.startswith("wfst_asr"))
            source = "".join(map(inspect.getsource, own))
            assert re.search(rf"\n    {member}:|self\.{member}\b.* = ", source), member


def test_kaldi_s_counterparts_are_real_commands_and_flags(capsys):
    lines = [line for row in rows("kaldi-commands.md") for line in row[1]]
    lines = [line for line in lines if line.split()[0] in COMMANDS]
    assert len(lines) > 40
    for line in lines:
        with pytest.raises(SystemExit) as stop:
            main([*line.split(" -")[0].split(), "--help"])
        offered = set(re.findall(r"[\w-]+", capsys.readouterr().out))
        assert stop.value.code == 0 and set(line.split()) - {"-"} <= offered, line
