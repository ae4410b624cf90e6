"""HTK's Standard Lattice Format.

A path's score there is ``acscale * a + lmscale * l + prscale * r``, plus ``wdpenalty`` for each
word, and higher is better. Dividing by ``-lmscale`` gives our cost.
"""

import math
import re

import numpy as np

from wfst_asr.data.tables import as_id
from wfst_asr.data.text import read_lines, uncompressed_name, writing_bytes
from wfst_asr.errors import FileError, StrPath
from wfst_asr.lattice.assembly import assemble, word_symbols
from wfst_asr.lattice.base import AnyLattice, BaseLattice, check_penalty, check_scale
from wfst_asr.storage import require

MAX_LINES = 5_000_000
_FRAME_SHIFT = 0.01

_NO_WORDS = {
    "!NULL",
    "!SENT_START",
    "!SENT_END",
    "!ENTER",
    "!EXIT",
    "<s>",
    "</s>",
    "<sil>",
    "<eps>",
}
_SHORT_NAMES = {
    "UTTERANCE": "U",
    "NODES": "N",
    "LINKS": "L",
    "time": "t",
    "WORD": "W",
    "START": "S",
    "END": "E",
    "acoustic": "a",
    "language": "l",
}
# An apostrophe opens a quotation only if another closes the field: not all programs escape 'em.
_FIELD = re.compile(
    r"""(\w+)=(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\\s])+)'|((?:\\.|[^\s\\])*))(?:\s+|$)""", re.ASCII
)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_NEEDS_ESCAPE = re.compile(r"""[\\"\x00-\x20]|^'""")

_Fields = dict[str, str]


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda m: f"\\{ord(m[0]):03o}" if m[0] <= " " else "\\" + m[0], text)


def _unescaped(text: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1]

    return _ESCAPE.sub(byte, text.encode()).decode() if "\\" in text else text


def _spelling(word: str) -> str:
    """A word that looks like one of HTK's markers is kept apart from it by a backslash."""
    return "\\" * (word in _NO_WORDS) + _escaped(word)


def write_slf(lattice: BaseLattice, path: StrPath, name: str | None) -> None:
    weight, words = 1 / lattice.acoustic_scale, lattice.symbols.words
    lines = ["VERSION=1.0", *[f"UTTERANCE={_escaped(name or '')}"] * bool(name)]
    lines += f"lmname={_escaped(lattice.lm)}", f"lmscale={weight:.9g}", f"prscale={weight:.9g}"
    lines += [f"wdpenalty={0 - weight * lattice.word_penalty:.9g}"]
    lines += ["partial=1"] * (not lattice.complete)
    lines += [f"N={len(lattice.frames)} L={len(lattice.arcs)}"]
    lines += (f"I={i} t={lattice.seconds(frame)}" for i, frame in enumerate(lattice.frames))
    for j, (source, target, word, acoustic, lm, lexical, *_) in enumerate(lattice.arcs.tolist()):
        lines.append(
            f"J={j} S={source} E={target} W={_spelling(words[word]) if word else '!NULL'} "
            f"a={0 - acoustic:.9g} l={0 - lm:.9g} r={0 - lexical:.9g}"
        )
    with writing_bytes(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def _fields(line: str) -> _Fields:
    """The values are still escaped."""
    fields, at = {}, 0
    while at < len(line) and line[at] != "#":
        match = _FIELD.match(line, at)
        if not match:
            raise ValueError(f'expected NAME=VALUE, not "{line[at : at + 30]}"')
        name, at = _SHORT_NAMES.get(match[1], match[1]), match.end()
        require(name not in fields, f"{name}= is given twice")
        fields[name] = match[2] or match[3] or match[4] or ""
    return fields


def _number(fields: _Fields, name: str, default: float | None = None) -> float:
    if name not in fields and default is not None:
        return default
    require(name in fields, f"{name}= is missing")
    try:
        require(math.isfinite(value := float(fields[name])), "")
    except ValueError:
        raise ValueError(f"{name}={fields[name][:30]} is not a number") from None
    return value


def _index(fields: _Fields, name: str, count: int) -> int:
    value = _number(fields, name)
    require(value.is_integer() and 0 <= value < count, f"{name}={value:g} is not 0 to {count - 1}")
    return int(value)


class _Parser:
    def __init__(self, words: dict[str, int]) -> None:
        self.header: _Fields = {}
        self.nodes: dict[int, tuple[float, int]] = {}
        self.links: dict[int, tuple[float, ...]] = {}
        self._words = words

    def count(self, name: str) -> int:
        require(name in self.header, f"the header has no {name}=")
        return _index(self.header, name, MAX_LINES)

    def _word(self, fields: _Fields, default: int) -> int:
        if "W" not in fields or fields["W"] in _NO_WORDS:
            return 0 if "W" in fields else default
        word = _unescaped(fields["W"])
        require(word and "\n" not in word, "a word is empty or holds a line break")
        return self._words.setdefault(word, len(self._words) + 1)

    def _cost(self, fields: _Fields, name: str) -> float:
        if name not in fields:
            return 0
        score, base = _number(fields, name), _number(self.header, "base", math.e)
        require(base or score > 0, f"{name}={score:g} is not a probability, which base=0 asks for")
        return -score * math.log(base) if base else -math.log(score)

    def add(self, fields: _Fields) -> None:
        if "J" in fields:
            number = _index(fields, "J", self.count("L"))
            require(number not in self.links, f"link {number} is defined twice")
            ends = (_index(fields, name, self.count("N")) for name in "SE")
            costs = (self._cost(fields, name) for name in "alr")
            self.links[number] = (*ends, self._word(fields, -1), *costs)
        elif "I" in fields:
            number = _index(fields, "I", self.count("N"))
            require(number not in self.nodes, f"node {number} is defined twice")
            require("L" not in fields, "sub-lattices are not read; expand them first")
            time = _number(fields, "t", 0) * _number(self.header, "tscale", 1)
            self.nodes[number] = time, self._word(fields, 0)
        elif fields:
            require("SUBLAT" not in fields, "sub-lattices are not read; expand them first")
            require(not (self.nodes or self.links), "expected I= or J=; a file holds one lattice")
            for name in ("lmscale", "acscale", "prscale", "wdpenalty", "tscale"):
                _number(fields, name, 0)
            base = _number(fields, "base", 0)
            require(base == 0 or base > 1, f"base={base:g} is no base of logarithms")
            self.header |= fields

    def _terminal(self, name: str, passed: np.ndarray, linked: np.ndarray) -> int:
        if name in self.header or len(self.nodes) == 1:
            return _index({name: "0"} | self.header, name, len(self.nodes))
        found = np.setdiff1d(linked, passed)
        require(len(found) == 1, f"{len(found)} nodes could be the {name}; name one with {name}=")
        return int(found[0])

    def lattice(self, kind: type[AnyLattice]) -> AnyLattice:
        header = self.header
        for name, found, what in ("N", self.nodes, "nodes"), ("L", self.links, "links"):
            count = self.count(name)
            require(len(found) == count, f"it has {len(found)} {what}, and its header says {count}")
        require(self.nodes, "it has no nodes")
        times, node_words = np.array([self.nodes[i] for i in range(len(self.nodes))]).T
        table = np.array([self.links[j] for j in range(len(self.links))], float).reshape(-1, 6)
        sources, targets = table[:, :2].T.astype(int)
        start, end = (
            self._terminal("start", targets, sources),
            self._terminal("end", sources, targets),
        )
        # A node's word ends at it, so it belongs to the links that enter.
        table[:, 2] = np.where(table[:, 2] < 0, node_words[targets], table[:, 2])
        if node_words[start]:
            table = np.vstack([table, [len(times), start, node_words[start], 0, 0, 0]])
            start, times = len(times), np.append(times, 0)

        weight = _number(header, "lmscale", 1)
        require(weight > 0, f"lmscale={weight:g} is not above 0")
        scale = _number(header, "acscale", 1) / weight
        penalty = self._cost(header, "wdpenalty") / weight if header.get("base") != "0" else 0.0
        check_scale(scale)
        check_penalty(penalty)
        table[:, 5] *= _number(header, "prscale", 1) / weight
        steps = times / _FRAME_SHIFT
        shift = _FRAME_SHIFT if np.allclose(steps, steps.round(), 0, 1e-3) else _FRAME_SHIFT / 10
        parts = assemble(table, (times / shift).round(), start, end, scale)
        lm, complete = _unescaped(header.get("lmname", "unnamed")), header.get("partial") != "1"
        symbols = word_symbols(["<eps>", *self._words])
        return kind(*parts, symbols, shift, scale, lm, complete, penalty + 0.0)


def read_slf(
    kind: type[AnyLattice], path: StrPath, words: dict[str, int] | None = None
) -> tuple[str, AnyLattice]:
    """(The utterance's ID, its lattice). New words are added to ``words``, numbered from 1."""
    parser = _Parser({} if words is None else words)
    for number, line in read_lines(path):
        try:
            require(number <= MAX_LINES, f"the file is over the limit of {MAX_LINES:,} lines")
            parser.add(_fields(line))
        except ValueError as error:
            raise FileError(path, str(error), number) from None
    try:
        name = _unescaped(parser.header.get("U", "")) or uncompressed_name(path).stem
        return as_id(name), parser.lattice(kind)
    except ValueError as error:
        raise FileError(path, f"is not an SLF lattice: {error}") from None
