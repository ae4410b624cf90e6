import json
from pathlib import Path

DECODE = "decode --model model --graph graph speech"


def test_format_applies_to_standard_output(run, texts):
    entries = map(json.loads, run(f"{DECODE} --format jsonl")[1].splitlines())
    assert {entry["id"]: entry["text"] for entry in entries} == texts


def test_textgrids_have_phones_if_the_lattices_have_alignments(run, texts):
    assert run(f"{DECODE} --lattices lat --out decoded --format TextGrid")[0] == 0
    assert run("align --model model speech --out aligned")[0] == 0
    run("export slf lat --out slf"), run("import slf slf --out bare")
    assert run("best bare --out bare.TextGrid")[0] == 0
    for folder, has_phones in ("decoded", True), ("aligned", True), ("bare.TextGrid", False):
        for name in texts:
            assert ('"phones"' in Path(folder, f"{name}.TextGrid").read_text()) == has_phones


def test_a_file_in_the_way_costs_only_itself(run, texts):
    Path("speech/u01.srt").write_text("mine")
    status, _, errors = run(f"{DECODE} --out speech --format srt")
    assert status == 1 and "u01.srt" in errors and "1 of 4" in errors
    assert Path("speech/u01.srt").read_text() == "mine"
    assert texts["u03"].split()[0] in Path("speech/u03.srt").read_text()


def test_nbest_lists_are_not_subtitles(run):
    run(f"{DECODE} --lattices lat")
    status, _, errors = run("nbest lat --out n.srt")
    assert status == 2 and "N-best" in errors and not Path("n.srt").exists()
