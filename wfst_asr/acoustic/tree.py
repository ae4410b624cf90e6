"""The phonetic decision tree, which ties HMM states in context to shared pdfs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wfst_asr import storage
from wfst_asr.typed import fields_of

NODE = np.dtype([("place", "<i4"), ("question", "<i4"), ("yes", "<i4"), ("no", "<i4")])
LEAF = -1  # as a node's place. A leaf's `question` holds its pdf.
MAX_CONTEXT_WIDTH = 15


@dataclass(frozen=True, eq=False)
class Tree:
    """A node asks whether the phone at one place of the window belongs to a set."""

    width: int
    """Phones in a context window: 1 for monophones, 3 for triphones."""
    center: int
    """The place in the window of the phone being modelled."""
    roots: np.ndarray
    """The first node for each (marked phone, HMM state), or -1 where there is no such state."""
    nodes: np.ndarray
    """Children come after their parents."""
    questions: np.ndarray
    """Whether each (set, marked phone) pair is a yes."""

    @classmethod
    def context_free(cls, pdfs: np.ndarray) -> Self:
        """The tree that gives ``pdfs[phone, state]`` in every context."""
        nodes = np.zeros(pdfs.max() + 1, NODE)
        nodes["place"], nodes["question"] = LEAF, np.arange(len(nodes))
        return cls(1, 0, pdfs.astype(np.int32), nodes, np.zeros((0, len(pdfs)), bool))

    @property
    def num_pdfs(self) -> int:
        return int(self.nodes["question"][self.nodes["place"] == LEAF].max()) + 1

    def pdfs(self, windows: np.ndarray) -> np.ndarray:
        """For each window of marked phones, the pdf of each HMM state; -1 past the last state."""
        at = self.roots[windows[:, self.center]]
        pdfs = np.full(at.shape, -1, np.int32)
        rows, states = np.nonzero(at >= 0)
        nodes = self.nodes[at[rows, states]]
        while len(nodes):
            done = nodes["place"] == LEAF
            pdfs[rows[done], states[done]] = nodes["question"][done]
            rows, states, nodes = rows[~done], states[~done], nodes[~done]
            yes = self.questions[nodes["question"], windows[rows, nodes["place"]]]
            nodes = self.nodes[np.where(yes, nodes["yes"], nodes["no"])]
        return pdfs

    def possible_pdfs(self, phone: int, state: int) -> set[int]:
        """Every pdf that some context may give to this state."""
        found, waiting = set(), [int(self.roots[phone, state])]
        while waiting:
            place, question, yes, no = self.nodes[waiting.pop()].item()
            if place == LEAF:
                found.add(question)
            elif place == self.center:
                waiting.append(yes if self.questions[question, phone] else no)
            else:
                waiting += yes, no
        return found

    def write(self, writer: storage.Writer) -> None:
        writer.meta["context"] = {"width": self.width, "center": self.center}
        writer.add_all(
            {"tree/roots": self.roots, "tree/nodes": self.nodes, "tree/questions": self.questions}
        )

    @classmethod
    def read(cls, reader: storage.Reader) -> Self:
        self = cls(
            roots=reader.array("tree/roots", "<i4", 2),
            nodes=reader.array("tree/nodes", NODE),
            questions=reader.array("tree/questions", bool, 2),
            **fields_of(cls, reader.meta["context"]),
        )
        inner = np.flatnonzero(self.nodes["place"] != LEAF)
        asking = self.nodes[inner]
        storage.require(
            self.width in range(1, MAX_CONTEXT_WIDTH + 1)
            and self.center in range(self.width)
            and self.roots.size
            and self.questions.shape[1] == len(self.roots)
            and storage.within(self.roots, -1, len(self.nodes))
            and storage.within(self.nodes["place"], LEAF, self.width)
            and self.nodes["question"].min() >= 0
            and storage.within(asking["question"], 0, len(self.questions))
            and all(
                ((inner < asking[side]) & (asking[side] < len(self.nodes))).all()
                for side in ("yes", "no")
            ),
            "its decision tree is not a tree",
        )
        return self
