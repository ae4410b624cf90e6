"""Kaldi's final.mdl and tree files, in Kaldi's own numbering."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wfst_asr.acoustic.gmm import Gmms
from wfst_asr.acoustic.hmm import EXIT, MAX_STATES
from wfst_asr.acoustic.tree import LEAF, MAX_CONTEXT_WIDTH, NODE, Tree
from wfst_asr.arrays import offsets_of
from wfst_asr.errors import FileError, StrPath
from wfst_asr.interop.kaldi_stream import KaldiStream, open_stream
from wfst_asr.storage import require

_PDF_CLASS = -1  # the key by which a tree asks about the HMM state


class State(NamedTuple):
    pdf_class: int
    next_states: list[int]


class Exit(NamedTuple):
    """A way out of a state: a row of the transition table, less its phone."""

    state: int
    pdf: int
    next_state: int
    probability: float
    loop_probability: float
    transition_id: int
    loop_id: int


class KaldiModel(NamedTuple):
    topologies: dict[int, list[State]]
    """The emitting states of each phone."""
    exits: dict[int, list[Exit]]
    gmms: Gmms


def _binary_entries(stream: KaldiStream) -> Iterator[tuple[list[int], list[list[int]]]]:
    """Each topology's phones, and its states as [pdf class, loop's pdf class, next states...]."""
    phones, entry_of, count = stream.integers(), stream.integers(), stream.integer()
    has_loop_classes = count == -1
    for entry in range(stream.integer() if has_loop_classes else count):
        states = []
        for _ in range(stream.integer()):
            pdf_class = stream.integer()
            states.append([pdf_class, stream.integer() if has_loop_classes else pdf_class])
            for _ in range(stream.integer()):
                states[-1].append(stream.integer())
                stream.real()
        yield [phone for phone in phones if entry_of[phone] == entry], states
    stream.expect("</Topology>")


def _text_entries(stream: KaldiStream) -> Iterator[tuple[list[int], list[list[int]]]]:
    while stream.expect("<TopologyEntry>", "</Topology>") == "<TopologyEntry>":
        stream.expect("<ForPhones>")
        phones = [int(phone) for phone in iter(stream.token, "</ForPhones>")]
        states: list[list[int]] = []
        while stream.expect("<State>", "</TopologyEntry>") == "<State>":
            require(stream.integer() == len(states), "its HMM states are out of order")
            state = [-1, -1]
            for token in iter(stream.token, "</State>"):
                if token == "<Transition>":
                    state.append(stream.integer())
                    stream.real()
                elif token == "<SelfLoopPdfClass>":
                    state[1] = stream.integer()
                else:
                    require(token.endswith("PdfClass>"), f"a state holds {token[:40]!r}")
                    state[:2] = [stream.integer()] * 2
            states.append(state)
        yield phones, states


def _read_topologies(stream: KaldiStream) -> dict[int, list[State]]:
    stream.expect("<Topology>")
    topologies = {}
    for phones, (*states, _) in (_binary_entries if stream.binary else _text_entries)(stream):
        require(0 < len(states) <= MAX_STATES, f"an HMM needs 1 to {MAX_STATES} states")
        if any(state[0] < 0 for state in states):
            raise FileError(stream.path, "has a non-emitting state inside an HMM: not supported")
        if any(state[0] != state[1] for state in states):
            raise FileError(
                stream.path, "has a <SelfLoopPdfClass>, as chain models do: not supported"
            )
        emitting = [
            State(state[0], [EXIT if after == len(states) else after for after in state[2:]])
            for state in states
        ]
        topologies.update(dict.fromkeys(phones, emitting))
    return topologies


def _read_exits(stream: KaldiStream, topologies: dict[int, list[State]]) -> dict[int, list[Exit]]:
    opening = stream.expect("<Triples>", "<Tuples>")
    size = 3 if opening == "<Triples>" else 4
    tuples = [[stream.integer() for _ in range(size)] for _ in range(stream.integer())]
    stream.expect("</" + opening[1:])
    stream.expect("<LogProbs>")
    probabilities = [math.exp(value) for value in stream.vector().tolist()]
    stream.expect("</LogProbs>")
    exits: dict[int, list[Exit]] = {phone: [] for phone in topologies}
    first = 1  # transition IDs count through each tuple's transitions in turn
    for phone, state, pdf, *_ in tuples:
        next_states = topologies[phone][state].next_states
        loop = first + next_states.index(state) if state in next_states else 0
        exits[phone] += [
            Exit(
                state, pdf, after, probabilities[number], loop and probabilities[loop], number, loop
            )
            for number, after in enumerate(next_states, first)
            if after != state
        ]
        first += len(next_states)
    require(first == len(probabilities), "its transition probabilities do not fit its topology")
    return exits


def _read_gmms(stream: KaldiStream) -> Gmms:
    if (token := stream.token()) != "<DIMENSION>":
        raise FileError(stream.path, f"holds {token[:40]} where a GMM model has its Gaussians")
    stream.integer()
    stream.expect("<NUMPDFS>")
    parts = []
    for _ in range(stream.integer()):
        if stream.expect("<DiagGMM>", "<DiagGMMBegin>", "<FullGMM>") == "<FullGMM>":
            raise FileError(stream.path, "has full-covariance Gaussians: not supported")
        if stream.expect("<GCONSTS>", "<WEIGHTS>") == "<GCONSTS>":
            stream.vector()  # they follow from the rest
            stream.expect("<WEIGHTS>")
        weights = stream.vector()
        stream.expect("<MEANS_INVVARS>")
        scaled_means = stream.matrix()
        stream.expect("<INV_VARS>")
        precisions = stream.matrix()
        stream.expect("</DiagGMM>", "<DiagGMMEnd>")
        parts.append([part[weights != 0] for part in (weights, scaled_means, precisions)])
    weights, scaled_means, precisions = map(np.concatenate, zip(*parts, strict=True))
    with np.errstate(all="ignore"):
        means, variances = scaled_means / precisions, 1 / precisions
    gmms = Gmms(offsets_of([len(part[0]) for part in parts]), weights, means, variances)
    gmms.check()
    return gmms


def read_mdl(path: StrPath) -> KaldiModel:
    stream = open_stream(path)
    with stream.reading("a Kaldi GMM model"):
        stream.expect("<TransitionModel>")
        topologies = _read_topologies(stream)
        exits = _read_exits(stream, topologies)
        stream.expect("</TransitionModel>")
        return KaldiModel(topologies, exits, _read_gmms(stream))


class _Question(NamedTuple):
    key: int
    values: frozenset[int]
    yes: "_Map"
    no: "_Map"


class _Table(NamedTuple):
    key: int
    maps: list["_Map"]


_Map = _Question | _Table | int | None


def _read_map(stream: KaldiStream) -> _Map:
    kind = stream.expect("SE", "CE", "TE", "NULL")
    if kind in ("CE", "NULL"):
        return stream.integer() if kind == "CE" else None
    key = stream.integer()
    if kind == "SE":
        values = frozenset(stream.integers())
        stream.expect("{")
        question = _Question(key, values, _read_map(stream), _read_map(stream))
        stream.expect("}")
        return question
    size = stream.integer()
    stream.expect("(")
    table = _Table(key, [_read_map(stream) for _ in range(size)])
    stream.expect(")")
    return table


class _Specialiser:
    """Answers a map's questions about the central phone and the state, and keeps the rest."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.nodes: dict[tuple[int, int, int, int], int] = {}  # children come first
        self.questions: dict[frozenset[int], int] = {}

    def ask(self, key: int, values: frozenset[int], yes: int, no: int) -> int:
        require(0 <= key < self.width, f"it asks about place {key} of the context")
        if min(yes, no) < 0 or yes == no:
            return max(yes, no)
        node = key, self.questions.setdefault(values, len(self.questions)), yes, no
        return self.nodes.setdefault(node, len(self.nodes))

    def __call__(self, node: _Map, known: dict[int, int]) -> int:
        """The number of the node that remains, or -1 if there is no answer."""
        if node is None:
            return -1
        if isinstance(node, int):
            require(node >= 0, "it names a negative pdf")
            return self.nodes.setdefault((LEAF, node, 0, 0), len(self.nodes))
        if isinstance(node, _Question):
            if node.key in known:
                return self(node.yes if known[node.key] in node.values else node.no, known)
            return self.ask(node.key, node.values, self(node.yes, known), self(node.no, known))
        if node.key in known:
            return self(dict(enumerate(node.maps)).get(known[node.key]), known)
        rest = -1
        for value, child in enumerate(node.maps):
            rest = self.ask(node.key, frozenset([value]), self(child, known), rest)
        return rest


def read_tree(path: StrPath, topologies: dict[int, list[State]], kaldi_phones: list[int]) -> Tree:
    """``kaldi_phones`` holds Kaldi's number for each marked phone, or 0."""
    stream = open_stream(path)
    with stream.reading("a Kaldi tree"):
        stream.expect("ContextDependency")
        width, center = stream.integer(), stream.integer()
        require(0 <= center < width <= MAX_CONTEXT_WIDTH, f"its context is {width} phones wide")
        stream.expect("ToPdf")
        root = _read_map(stream)
        stream.expect("EndContextDependency")

        specialise = _Specialiser(width)
        roots = np.full((len(kaldi_phones), max(map(len, topologies.values()))), -1, np.int32)
        for marked, phone in enumerate(kaldi_phones):
            for state, (pdf_class, _) in enumerate(topologies.get(phone, ())):
                roots[marked, state] = specialise(root, {center: phone, _PDF_CLASS: pdf_class})
                require(roots[marked, state] >= 0, f"it has no pdf for phone {phone} of the model")
        nodes, last = np.array(list(specialise.nodes)[::-1], NODE), len(specialise.nodes) - 1
    for side in ("yes", "no"):
        nodes[side] = np.where(nodes["place"] == LEAF, 0, last - nodes[side])
    questions = [[phone in values for phone in kaldi_phones] for values in specialise.questions]
    roots[roots >= 0] = last - roots[roots >= 0]
    return Tree(width, center, roots, nodes, np.array(questions, bool).reshape(-1, len(roots)))
