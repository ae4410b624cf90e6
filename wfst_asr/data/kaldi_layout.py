"""Kaldi data directories: wav.scp, and optionally segments, utt2spk and text."""

import logging
import math
import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

from wfst_asr.data.commands import CommandRunner
from wfst_asr.data.tables import Row, as_id, read_table
from wfst_asr.data.text import split_fields
from wfst_asr.data.utterance import Entry, Utterance
from wfst_asr.errors import FileError

logger = logging.getLogger(__name__)

_IN_ARCHIVE = re.compile(r"(.+):([0-9]{1,15})")


def read_data_directory(folder: Path, transcripts: bool, allow_commands: bool) -> list[Entry]:
    """An entry for each segment or else each recording, then for transcripts that have neither."""

    def table(name: str) -> dict[str, Row]:
        return read_table(folder / name) if os.path.lexists(folder / name) else {}

    home, scp = folder.resolve(), folder / "wav.scp"
    recordings, segments, speakers = table("wav.scp"), table("segments"), table("utt2spk")
    texts = table("text") if transcripts else {}
    if not segments and (folder / "segments").exists():
        raise FileError(folder / "segments", "is empty; remove it to use whole recordings")
    listed = segments or recordings
    if (unnamed := listed.keys() - speakers.keys()) and (folder / "utt2spk").exists():
        message = '%s: lacks %d utterance(s), such as "%s"; each is taken as its own speaker'
        logger.warning(message, folder / "utt2spk", len(unnamed), min(unnamed))
    entries, runner = [], CommandRunner() if allow_commands else None
    for key in {**listed, **texts}:
        speaker, text = speakers.get(key, Row("", 0)), texts.get(key)
        utterance = Utterance(key, as_id(speaker.value), scp, origin=str(scp))
        entry = Entry(utterance, home, home)
        if text is not None:
            origin = f"{folder / 'text'}:{text.line}"
            entry.utterance = utterance = replace(utterance, text=text.value, origin=origin)
            entry.text_fault = text.fault
        try:
            if key not in listed:
                problem = f'"{key}" has no audio in {"segments" if segments else "wav.scp"}'
                raise FileError(folder / "text", problem, texts[key].line)
            if fault := listed[key].fault or speaker.fault:
                raise fault
            recording = listed[key]
            if segments:
                recording, start, end = _segment(folder / "segments", segments[key], recordings)
                place = f"{folder / 'segments'}:{segments[key].line}"
                utterance = replace(utterance, start=start, end=end, segment_origin=place)
            entry.utterance = _with_audio(utterance, scp, recording, runner)
        except FileError as error:
            entry.audio_fault = error
        entries.append(entry)
    return entries


def _segment(path: Path, row: Row, recordings: dict[str, Row]) -> tuple[Row, float, float | None]:
    try:
        name, *times = split_fields(row.value)
        start, end = map(float, times)
    except ValueError:
        problem = f'expected "recording start end" after the ID, in seconds, not "{row.value}"'
        raise FileError(path, problem, row.line) from None
    if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
        raise FileError(path, f"a segment cannot run from {start:g} s to {end:g} s", row.line)
    recording = recordings.get(as_id(name))
    if recording is None:
        raise FileError(path, f'the recording "{name}" is not in wav.scp', row.line)
    if recording.fault:
        raise recording.fault
    return recording, start, None if end == -1 else end


def _with_audio(
    utterance: Utterance, scp: Path, row: Row, runner: CommandRunner | None
) -> Utterance:
    if row.value.endswith("|"):
        if runner is None:
            problem = "the audio comes from a command; if you trust it, use --allow-commands"
            raise FileError(scp, problem, row.line)
        return replace(utterance, command=row.value[:-1].strip(), runner=runner)
    if path := _find(row.value, scp.parent):
        return replace(utterance, path=path)
    if (place := _IN_ARCHIVE.fullmatch(row.value)) and (path := _find(place[1], scp.parent)):
        return replace(utterance, path=path, offset=int(place[2]))
    raise FileError(scp, f'the audio file "{row.value}" does not exist', row.line)


def _find(written: str, folder: Path) -> Path | None:
    # Kaldi's paths start from the recipe's folder, which is usually two above the data directory.
    # Lines are read as NFC, whereas a file name that came from macOS may be decomposed.
    for name in (written, unicodedata.normalize("NFD", written)):
        for base in (Path(), folder, folder / "..", folder / "../.."):
            if os.path.isfile(base / name):  # noqa: PTH113 (Path.is_file raises on overlong names)
                return base / name
    return None
