"""The place in a graph where words can be added later: G's lowest back-off state.

G reads a marker there. In C ∘ LG each history of phones that meets the marker is a port: one way
out of the graph, and one way back in. A port is a short path of symbols of its own, so it comes
through determinization and minimization, and can be found again in the packed graph.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from wfst_asr import storage
from wfst_asr.acoustic.phones import mark
from wfst_asr.arrays import row_numbers, unique_rows
from wfst_asr.fst.flat import Arcs, Fst
from wfst_asr.graph.context import HmmLabels
from wfst_asr.graph.packed import EPSILON, LAST, STATE, PackedFst
from wfst_asr.typed import fields_of, typed

MARKER_COST = 4.0
MAX_WIDTH = 3  # wider contexts have too many histories
_DELAYS = 2  # arcs on which determinization can write the words that it still owes
_WAY_OUT = np.dtype([("arc", "<i4"), ("port", "<i4"), ("cost", "<f4")])
_PRONUNCIATIONS, _PHRASES = list[tuple[str, list[str], float]], list[tuple[list[str], float]]


def with_marker(G: Fst, num_words: int) -> Fst | None:
    """With a loop on the state from which any word can follow. None if G has no such state."""
    counts = np.bincount(row_numbers(G.offsets), G.arcs["olabel"] != 0, G.num_states)
    root = int(counts.argmax())
    if 2 * counts[root] < num_words - 1 or root not in G.arcs["next"]:
        return None
    marker = np.array([(num_words + 1, 0, MARKER_COST, root)], G.arcs.dtype)
    offsets = G.offsets + (np.arange(len(G.offsets)) > root).astype(np.int32)
    return Fst(offsets, np.insert(G.arcs, G.offsets[root], marker), G.finals)


class Ports(NamedTuple):
    keys: np.ndarray
    """For each port, its marker, and then its history."""
    ways_in: np.ndarray
    """The state from which the graph goes on after each port."""
    ways_out: np.ndarray
    """The arcs that lead to the ports, with their costs."""

    def open(self, arcs: np.ndarray, targets: np.ndarray) -> None:
        """Lead each port's arcs to its target, unless that is -1."""
        out = self.ways_out[targets[self.ways_out["port"]] >= 0]
        flags = arcs["next"][out["arc"]] & (LAST | EPSILON)
        arcs["next"][out["arc"]] = flags | targets[out["port"]].astype(np.uint32)
        arcs["cost"][out["arc"]] = out["cost"]


class PortMaker:
    """Takes part in a build whose last few auxiliary symbols are markers."""

    def __init__(self, markers: int, num_words: int) -> None:
        self.markers, self._num_words = markers, num_words

    def add(self, CLG: Fst, hmms: HmmLabels, histories: np.ndarray) -> tuple[Fst, HmmLabels]:
        """Each port's path ends in a gate: a state with a loop, and the arc that leads back in."""
        end = 1 + len(hmms.phones) + hmms.num_auxiliary
        marked = np.flatnonzero(CLG.arcs["ilabel"] >= end - self.markers)
        arcs = CLG.arcs[marked]
        ends, ports = unique_rows(np.column_stack([arcs["ilabel"], arcs["next"]]))
        self._keys = np.column_stack([ends[:, 0] - (end - self.markers), histories[ends[:, 1]]])
        numbers, count = np.arange(len(ends)), len(ends)
        CLG.arcs["ilabel"][marked] = end + 2 + ports
        CLG.arcs["next"][marked] = CLG.num_states + ports
        states, gates = np.arange(_DELAYS * count), (_DELAYS - 1) * count + numbers
        paths = Fst.from_arcs(
            [
                Arcs(states[:-count], end, 0, 0, CLG.num_states + states[count:]),
                Arcs(gates, end + 1, 0, 0, CLG.num_states + gates),
                Arcs(gates, end + 2 + count + numbers, 0, 0, ends[:, 1]),
            ],
            np.full(len(states), np.inf),
        )
        offsets = np.append(CLG.offsets, CLG.offsets[-1] + paths.offsets[1:])
        whole = Fst(offsets, np.append(CLG.arcs, paths.arcs), np.append(CLG.finals, paths.finals))
        return whole, hmms._replace(num_auxiliary=hmms.num_auxiliary + 2 + 2 * count)

    def guard(self, HCLG: Fst, end: int) -> None:
        """Disguise each gate's arcs as emitting ones, which the removal of epsilons leaves alone.

        ``end`` is past the last input label. The arc that leads back in writes its port's number.
        """
        labels, words, first = HCLG.arcs["ilabel"], HCLG.arcs["olabel"], end - len(self._keys)
        back = np.flatnonzero(labels >= first)
        back = back[words[back] == 0]
        words[back] = self._num_words + labels[back] - first
        labels[labels == first - len(self._keys) - 1] = labels[back] = 1

    def close(self, fst: PackedFst) -> Ports:
        """Find the gates in the packed graph, and make them dead ends."""
        arcs, back = fst.arcs, np.flatnonzero(fst.words >= self._num_words)
        keys, ways_in = self._keys[fst.words[back] - self._num_words], arcs["next"][back] & STATE
        gates = back - (arcs["next"][back] >= LAST)
        arcs["cost"][gates] = arcs["cost"][gates + 1] = np.inf
        fst.words[back] = 0
        is_gate = np.zeros(len(arcs), bool)
        is_gate[gates] = True
        out = np.flatnonzero(is_gate[arcs["next"] & STATE])
        out = out[np.isfinite(arcs["cost"][out])]
        ways_out = np.empty(len(out), _WAY_OUT)
        ways_out["arc"], ways_out["cost"] = out, arcs["cost"][out]
        ways_out["port"] = np.searchsorted(gates, arcs["next"][out] & STATE)
        arcs["cost"][out[arcs["next"][out] & EPSILON != 0]] = np.inf
        return Ports(keys.astype(np.int32), ways_in.astype(np.int32), ways_out)


@dataclass(frozen=True, eq=False)
class Slot:
    ports: Ports
    size: int
    """The arcs of the graph as it was built. Those after them are added words."""
    added: dict[str, Any] = field(default_factory=dict)
    """What those arcs were made from, so that they can be made again with more."""

    def write(self, writer: storage.Writer) -> None:
        writer.meta["slot"] = {"size": self.size, "added": self.added}
        writer.add_all({f"slot/{name}": array for name, array in self.ports._asdict().items()})

    @classmethod
    def read(cls, reader: storage.Reader, num_arcs: int, phones: Sequence[str]) -> Self:
        keys, ways_in = reader.array("slot/keys", "<i4", 2), reader.array("slot/ways_in", "<i4")
        ways_out = reader.array("slot/ways_out", _WAY_OUT)
        self = cls(Ports(keys, ways_in, ways_out), **fields_of(cls, reader.meta["slot"]))
        storage.require(
            self.size in range(num_arcs + 1)
            and len(keys) == len(ways_in)
            and storage.within(keys[:, 0], 0, 2)
            and storage.within(keys[:, 1:], 0, mark(len(phones), 0))
            and storage.within(ways_in, 0, self.size)
            and storage.within(ways_out["arc"], 0, self.size)
            and storage.within(ways_out["port"], 0, len(keys))
            and storage.within(np.abs(ways_out["cost"]), 0, 10**6),
            "its place for new words points outside it",
        )
        given = typed(self.added.get("pronunciations", []), _PRONUNCIATIONS, "pronunciations")
        phrases = typed(self.added.get("phrases", []), _PHRASES, "phrases")
        known = set(phones)
        storage.require(
            all(said and known.issuperset(said) and abs(cost) < 1e6 for _, said, cost in given)
            and all(words and abs(cost) < 1e6 for words, cost in phrases),
            "its added words do not fit its phones",
        )
        return self
