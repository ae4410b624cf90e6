"""Kaldi's archives of feature matrices, and the scp files that index them."""

import os
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from mmap import mmap
from os import PathLike
from pathlib import Path

import numpy as np

from wfst_asr import storage
from wfst_asr.data.corpus import Corpus, Problem, read_corpus
from wfst_asr.data.tables import Row, as_id, read_table
from wfst_asr.data.text import read_lines, split_fields
from wfst_asr.data.utterance import Utterance
from wfst_asr.errors import FileError, StrPath
from wfst_asr.features.batch import StoredFeatures
from wfst_asr.interop.kaldi_stream import KaldiStream, read_bytes
from wfst_asr.interop.numpy_features import holds_matrices, numpy_entries

# file, file:offset, and either with [first row:last row]
_PLACE = re.compile(r"(.+?)(?::(\d{1,18}))?(?:\[(\d{1,9}):(\d{1,9})\])?")


@lru_cache(maxsize=8)
def _contents(path: Path, _version: tuple[int, ...]) -> bytes | mmap:
    return read_bytes(path)


def _stream(path: Path, position: int = 0) -> KaldiStream:
    if not os.path.isfile(path):  # noqa: PTH113 - Path raises for a name that is too long
        raise FileError(path, "there is no such archive")
    status = path.stat()
    version = status.st_ino, status.st_size, status.st_mtime_ns
    return KaldiStream(_contents(path, version), path, position)


@dataclass(frozen=True)
class _Matrix(StoredFeatures):
    position: int = 0
    rows: tuple[int, int | None] = (0, None)

    def matrix(self) -> np.ndarray:
        stream = _stream(Path(self.path), self.position)
        with stream.reading("an archive of matrices"):
            return stream.matrix()[slice(*self.rows)]


def _archive_entries(path: Path) -> Iterator[_Matrix]:
    stream = _stream(path)
    while not stream.at_end():
        with stream.reading("an archive of matrices"):
            name = stream.token()
        yield _Matrix(name, name, path, position=stream.position)
        with stream.reading("an archive of matrices"):
            stream.matrix()


def _script_entries(path: Path) -> Iterator[_Matrix | Problem]:
    for number, line in read_lines(path):
        name = split_fields(line)[0]
        place = _PLACE.fullmatch(line[len(name) :].strip())
        if not place or place[1].endswith(("|", "]")):
            yield Problem(name, f'{path}:{number}: expected "ID archive:offset"; no command is run')
            continue
        places = Path(place[1]), path.parent / place[1]
        archive = next(filter(os.path.exists, places), places[0])
        rows = (int(place[3]), int(place[4]) + 1) if place[3] else (0, None)
        yield _Matrix(name, name, archive, position=int(place[2] or 0), rows=rows)


def _feature_file(path: Path) -> Path | None:
    if (path / "feats.scp").exists() and not (path / "wav.scp").exists():
        return path / "feats.scp"
    if holds_matrices(path):
        return path
    if path.is_dir():
        return None
    is_script = path.suffix.lower() == ".scp" and path.name != "wav.scp"
    return path if is_script or ".ark" in map(str.lower, path.suffixes[-2:]) else None


def _table(folder: Path, name: str) -> dict[str, Row]:
    return read_table(folder / name) if (folder / name).exists() else {}


def _entries(path: Path) -> Iterator[StoredFeatures | Problem]:
    if path.is_dir() or path.suffix.lower() == ".npy":
        return numpy_entries(path)
    return _script_entries(path) if path.suffix.lower() == ".scp" else _archive_entries(path)


def read_inputs(
    inputs: Corpus | StrPath | Sequence[StrPath],
    *,
    transcripts: bool = False,
    allow_commands: bool = False,
) -> Corpus:
    """``read_corpus``, which also takes features: a feats.scp, an archive (.ark), or .npy files.

    Their speakers and transcripts come from the utt2spk and text files beside them.
    """
    if isinstance(inputs, Corpus):
        return inputs
    paths = [Path(inputs)] if isinstance(inputs, str | PathLike) else list(map(Path, inputs))
    files = [_feature_file(path) for path in paths]
    if not any(files):
        return read_corpus(paths, transcripts=transcripts, allow_commands=allow_commands)
    utterances: dict[str, Utterance] = {}
    problems, beside = [], cache(_table)
    for given, path in zip(paths, files, strict=True):
        if path is None:
            raise FileError(given, "audio and stored features cannot be mixed in one run")
        folder = path if path.is_dir() else path.parent
        speakers, texts = beside(folder, "utt2spk"), beside(folder, "text") if transcripts else {}
        for entry in _entries(path):
            speaker, text = speakers.get(as_id(entry.id)), texts.get(as_id(entry.id))
            if isinstance(entry, Problem):
                problems.append(entry)
            elif fault := (speaker and speaker.fault) or (text and text.fault):
                problems.append(Problem(entry.id, str(fault)))
            elif entry.id in utterances:
                problems.append(Problem(entry.id, f"{path}: the ID {entry.id} comes twice"))
            elif transcripts and not text:
                problems.append(Problem(entry.id, f"{path}: no text beside it has {entry.id}"))
            else:
                utterances[entry.id] = replace(
                    entry,
                    speaker=(speaker.value if speaker else "") or entry.id,
                    text=text.value if text else None,
                    origin=str(path),
                )
    if not utterances and not problems:
        raise FileError(paths[0], "holds no features")
    return Corpus(list(utterances.values()), problems)


def write_kaldi_features(path: StrPath, matrices: Iterable[tuple[str, np.ndarray]]) -> None:
    """Write a binary archive. A path ending in .scp gets an index, with the .ark beside it."""
    path = Path(path)
    archive = path.with_suffix(".ark") if path.suffix.lower() == ".scp" else path
    with ExitStack() as stack:
        index = stack.enter_context(storage.replacing(path)) if archive != path else None
        file, size = stack.enter_context(storage.replacing(archive)), 0
        for name, matrix in matrices:
            size += file.write(f"{name} ".encode(errors="surrogateescape"))
            if index:
                index.write(
                    f"{name} {archive.absolute()}:{size}\n".encode(errors="surrogateescape")
                )
            height, width = matrix.shape if len(matrix) else (0, 0)
            size += file.write(b"\0BFM " + struct.pack("<bibi", 4, height, 4, width))
            size += file.write(np.ascontiguousarray(matrix, "<f4").reshape(-1).data)
