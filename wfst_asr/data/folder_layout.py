"""Folders of audio files, with same-named transcripts or LibriSpeech's ``*.trans.txt`` lists."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wfst_asr.data.kaldi_layout import read_data_directory
from wfst_asr.data.tables import as_id, read_table
from wfst_asr.data.text import read_lines
from wfst_asr.data.utterance import Entry, Utterance
from wfst_asr.errors import FileError

_READABLE = re.compile(r"\.(wave?|flac|ogg|oga|opus|mp3|aif[fc]?|au|snd|caf|sph|nist|w64|rf64)")
# Listed as well, so that such a file gets advice on converting it instead of being passed over.
_UNREADABLE = re.compile(r"\.(m4a|m4b|mp4|aac|wma|webm|amr|3gp|spx)")
_NOTES = re.compile(r"(readme|licen[cs]e|copying|notice|lexiconp?)\b.*", re.IGNORECASE)


class _Text(NamedTuple):
    """Where a transcript is: a whole file, or a line of a list, which is then already read."""

    path: Path
    line: int | None = None
    value: str = ""
    fault: FileError | None = None


def is_audio(path: Path) -> bool:
    """Whether the extension is that of an audio file."""
    return any(kind.fullmatch(path.suffix.lower()) for kind in (_READABLE, _UNREADABLE))


class FolderReader:
    """Finds the entries of folders and single files, reading each folder's lists only once."""

    def __init__(self, transcripts: bool, allow_commands: bool) -> None:
        self._transcripts, self._allow_commands = transcripts, allow_commands
        self._indexes: dict[Path, dict[str, _Text]] = {}

    def read(self, path: Path) -> list[Entry]:
        """The entries of one input."""
        try:
            path.stat()
        except OSError as error:
            raise FileError(path, f"cannot be read: {error.strerror}") from error
        if path.name == "wav.scp":
            return read_data_directory(path.parent, self._transcripts, self._allow_commands)
        if path.is_dir():
            return self._search(path)
        return [self._with_text(_entry(path, "", path.parent.resolve()), path.parent)]

    def _search(self, root: Path) -> list[Entry]:
        home = root.resolve()
        listed: list[Entry] = []
        found: list[Entry] = []
        for folder, subfolders, files in _walk(root, found):
            below = folder.relative_to(root)
            speaker = as_id(below.parts[0]) if below.parts else ""
            audio = _audio_among(files)
            names = {file.name for file in files}
            only_text = "text" in names and not audio and ("utt2spk" in names or not subfolders)
            if "wav.scp" in names or only_text:
                listed += read_data_directory(folder, self._transcripts, self._allow_commands)
                subfolders.clear()
                continue
            entries = [_entry(file, speaker, home / below) for file in audio]
            # Above the speakers' folders, text files are notes on the corpus.
            notes_only = folder == root and bool(subfolders) and not audio
            stems = {name for file in audio for name in (_stem(file), as_id(file.stem))}
            for stem, text in self._index(folder).items():
                is_note = text.line is None and (notes_only or _NOTES.fullmatch(stem))
                if not stem and not audio:
                    entries.append(_entry(text.path, speaker, home / below))
                    entries[-1].audio_fault = text.fault
                elif stem and stem not in stems and not is_note:
                    orphan = Utterance(as_id(stem), speaker, text.path)
                    fault = FileError(text.path, f'"{stem}" has no audio', text.line)
                    entries.append(Entry(orphan, home / below, home, fault))
            speaker_home = home.joinpath(*below.parts[:1])
            for entry in entries:
                entry.speaker_home = speaker_home
                found.append(self._with_text(entry, folder))
        if listed and found:
            # Audio that a data directory lists is not a second utterance where it lies.
            taken = {entry.utterance.path.resolve() for entry in listed}
            found = [e for e in found if e.audio_fault or e.utterance.path.resolve() not in taken]
        return listed + found

    def _index(self, folder: Path) -> dict[str, _Text]:
        if self._transcripts and folder not in self._indexes:
            self._indexes[folder] = _index_transcripts(folder)
        return self._indexes.get(folder, {})

    def _with_text(self, entry: Entry, folder: Path) -> Entry:
        index, utterance = self._index(folder), entry.utterance
        text = index.get(_stem(utterance.path)) or index.get(utterance.id) or index.get("")
        if text is not None:
            try:
                if text.fault:
                    raise text.fault
                if text.line is None:
                    value, origin = " ".join(line for _, line in read_lines(text.path)), text.path
                    entry.utterance = replace(utterance, text=value, origin=str(origin))
                else:
                    place = f"{text.path}:{text.line}"
                    entry.utterance = replace(utterance, text=text.value, origin=place)
            except FileError as error:
                entry.text_fault = error
        return entry


def _stem(path: Path) -> str:
    return unicodedata.normalize("NFC", path.stem)


def _entry(path: Path, speaker: str, home: Path) -> Entry:
    return Entry(Utterance(as_id(path.stem), speaker, path, origin=str(path)), home, home)


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _walk(root: Path, faults: list[Entry]) -> Iterator[tuple[Path, list[str], list[Path]]]:
    """Folders in sorted order, through links but once each. Unreadable ones go to `faults`."""

    def report(error: OSError) -> None:
        entry = _entry(Path(error.filename), "", root.resolve())
        entry.audio_fault = FileError(error.filename, f"cannot be read: {error.strerror}")
        entry.text_fault = entry.audio_fault
        faults.append(entry)

    seen = set()
    for name, subfolders, files in os.walk(root, onerror=report, followlinks=True):
        folder = Path(name)
        if (real := folder.resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(filter(_is_visible, subfolders))
        yield folder, subfolders, [folder / file for file in sorted(filter(_is_visible, files))]


def _audio_among(files: list[Path]) -> list[Path]:
    """The audio files, less the originals of those that were converted to be readable."""
    readable = {file for file in files if _READABLE.fullmatch(file.suffix.lower())}
    stems = {file.stem for file in readable}
    return [f for f in files if f in readable or (is_audio(f) and f.stem not in stems)]


def _index_transcripts(folder: Path) -> dict[str, _Text]:
    """A folder's transcripts by stem. A list that cannot be read stands under "", for the rest."""
    index: dict[str, _Text] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.name.lower().endswith(".trans.txt"):
            try:
                for key, row in read_table(path).items():
                    index.setdefault(key, _Text(path, row.line, row.value, row.fault))
            except FileError as error:
                index[""] = _Text(path, fault=error)
        elif path.suffix.lower() == ".lab":
            index[_stem(path)] = _Text(path)
        elif path.suffix.lower() == ".txt":
            index.setdefault(_stem(path), _Text(path))
    return index
