import subprocess
from pathlib import Path

from wfst_asr import Rules

EXAMPLE = Path(__file__).parent.parent / "graphs" / "commands"


def test_the_example_transcribes_its_clip(tmp_path, monkeypatch, command_on_path):
    monkeypatch.chdir(tmp_path)
    subprocess.run([EXAMPLE / "build.sh"], check=True)
    command = ["wfst-asr", "decode", "--graph", "commands.graph", EXAMPLE / "synthetic-speech.flac"]
    said = (EXAMPLE / "synthetic-speech.txt").read_text()
    assert subprocess.check_output(command, text=True) == f"synthetic-speech {said}"


def test_the_jsgf_example_tags_the_clips_words():
    said = (EXAMPLE / "synthetic-speech.txt").read_text().split()
    tags = ("on", "kitchen", "lights", "close", "bedroom", "window")
    assert Rules.read(EXAMPLE / "commands.gram").match(said) == ("commands", tags)
