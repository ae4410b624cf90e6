"""Files of lattices, by utterance ID."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from wfst_asr import storage
from wfst_asr._kernels.word_align import RUN, WORD_ARC
from wfst_asr.acoustic.calibration import Calibration
from wfst_asr.errors import MismatchError, StrPath
from wfst_asr.lattice.lattice import Lattice, check_scale
from wfst_asr.lattice.symbols import Symbols

_SETTINGS = ("frame_shift", "acoustic_scale", "lm", "complete", "word_penalty")


def _equal(words: Sequence[str], others: Sequence[str]) -> bool:
    return words is others or words == others


@contextmanager
def lattice_writer(path: StrPath) -> Iterator[Callable[[str, Lattice], None]]:
    """Gives ``add(id, lattice)``. The file appears, whole, when the block ends."""
    with storage.writing(path, "lattices") as writer:
        entries: dict[str, dict[str, Any]] = {}
        shared: list[Symbols] = []

        def add(name: str, lattice: Lattice) -> None:
            symbols = lattice.symbols
            if not shared:
                shared.append(symbols)
                symbols.write(writer)
            if symbols is not shared[0] and (
                symbols.fingerprint != shared[0].fingerprint
                or not _equal(symbols.shared_words, shared[0].shared_words)
            ):
                raise MismatchError(f"{path}: {name} is from another graph than the rest")
            if name in entries:
                raise MismatchError(f"{path}: two lattices are named {name}")
            for part in ("arcs", "frames", "runs"):
                writer.add(f"{len(entries)}/{part}", getattr(lattice, part))
            entries[name] = {setting: getattr(lattice, setting) for setting in _SETTINGS}
            entries[name]["calibration"] = lattice.calibration.stored()
            if symbols.own_words:
                entries[name]["own_words"] = list(symbols.own_words)

        writer.meta["lattices"] = entries
        yield add


def save_lattices(
    path: StrPath, lattices: Mapping[str, Lattice] | Iterable[tuple[str, Lattice]]
) -> None:
    with lattice_writer(path) as add:
        for name, lattice in lattices.items() if isinstance(lattices, Mapping) else lattices:
            add(name, lattice)


class LatticeArchive(Mapping[str, Lattice]):
    """Stored lattices, in the order they were written. Each is read when it is asked for."""

    def __init__(self, path: StrPath) -> None:
        self._reader = storage.Reader(path, "lattices")
        with storage.checking(path):
            self._entries = dict(self._reader.meta["lattices"])
            self._numbers = {name: number for number, name in enumerate(self._entries)}
            if self._entries:
                self._symbols = Symbols.read(self._reader)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __getitem__(self, name: str) -> Lattice:
        number, reader = self._numbers[name], self._reader
        with storage.checking(reader.path):
            settings = dict(self._entries[name])
            settings["calibration"] = Calibration.from_stored(settings.get("calibration"))
            own_words = list(map(str, settings.pop("own_words", ())))
            lattice = Lattice(
                reader.array(f"{number}/arcs", WORD_ARC),
                reader.array(f"{number}/frames", "<i4"),
                reader.array(f"{number}/runs", RUN),
                self._symbols.with_own_words(own_words),
                **settings,
            )
            check_scale(lattice.acoustic_scale)
            storage.require(_is_sound(lattice), f"the lattice of {name} is not a lattice")
        return lattice


def load_lattices(path: StrPath) -> LatticeArchive:
    return LatticeArchive(path)


def _is_sound(lattice: Lattice) -> bool:
    arcs, size, symbols = lattice.arcs, len(lattice.frames), lattice.symbols
    sources, targets = arcs["source"], arcs["target"]
    return bool(
        sources[0] == 0
        and sources[-1] == size - 2
        and storage.within(np.diff(sources), 0, 2)
        and storage.within(targets, 1, size)
        and (sources < targets).all()
        and lattice.frames[0] == 0
        and (lattice.frames[sources] <= lattice.frames[targets]).all()
        and 1e-6 <= lattice.frame_shift <= 1e3
        and np.bincount(targets, minlength=size)[1:].all()
        and storage.within(arcs["word"], 0, len(symbols.words))
        and np.isfinite(lattice.costs()).all()
        and min(arcs["first_run"].min(), arcs["num_runs"].min()) >= 0
        and (arcs["first_run"].astype(np.int64) + arcs["num_runs"]).max() <= len(lattice.runs)
        and storage.within(lattice.runs["transition"], 1, len(symbols.transitions))
    )
