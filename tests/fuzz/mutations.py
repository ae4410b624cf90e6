"""Seeded damage to text, to bytes, and to our container behind its checksums."""

import json
import math
import re
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from random import Random
from typing import Any

import numpy as np

from wfst_asr import storage

_INTEGERS = [0, 1, 2, 3, -1, -2, 255, 256, 65535, 10**6, 10**8, 2**30, 2**31 - 1, -(2**31)]
_FLOATS = [0.0, -1.0, 0.5, 1.5, 1e-40, 1e-9, 1e5, 1e9, -1e9, 1e29, -1e29, 3e38, -3e38]
_FLOATS += [math.inf, -math.inf, math.nan]
_STRINGS = ["", " ", "x", "a b", "\n", "\0", "\ud800", "<eps>", "<unk>", "x" * 300]
_VALUES = [*_INTEGERS, *_FLOATS, *_STRINGS, 2**64, 10**400, 1e300, None, True, False]
_WORDS = [str(number).encode() for number in (*_INTEGERS, *_FLOATS, 2**64, "9" * 5000, "1e999")]
_WORDS += [b"", b"\n", b"\r\n", b"\t", b"\0", b"\xff", *(c.encode() for c in "\ufeff\xa0é²٣")]
_WORD = re.compile(rb"[\w.+-]+|\S")


def _splice(data: bytes, rng: Random, unit: int = 1) -> bytes:
    """Cut it short, or drop, repeat or move a stretch of whole units."""
    start, other = (unit * rng.randint(0, len(data) // unit) for _ in range(2))
    end = start + unit * rng.choice((1, 1, 2, 4, 16, 64))
    head, part, tail = data[:start], data[start:end], data[end:]
    moved = data[:other] + part + data[other + len(part) :]
    return rng.choice((head, head + tail, head + part * rng.choice((2, 2, 50)) + tail, moved))


def _overwrite(data: bytes, rng: Random, unit: int = 1) -> bytes:
    """Change a bit, or a 32-bit number that starts at a multiple of ``unit``."""
    if len(data) < 4:
        return rng.randbytes(len(data))
    at, other = (rng.randrange(0, len(data) - 3, unit) for _ in range(2))
    old = int.from_bytes(data[at : at + 4], "little")
    new = rng.choice(
        (
            old ^ 1 << rng.randrange(32),
            old + rng.choice((-2, -1, 1, 2)),
            rng.choice(_INTEGERS),
            int.from_bytes(struct.pack("<f", rng.choice(_FLOATS)), "little"),
            int.from_bytes(data[other : other + 4], "little"),
        )
    )
    return data[:at] + struct.pack("<I", new % 2**32) + data[at + 4 :]


def _text(data: bytes, rng: Random, tokens: Sequence[bytes]) -> bytes:
    words, lines, choice = list(_WORD.finditer(data)), data.splitlines(True), rng.random()
    if not words or choice < 0.2:
        return rng.choice((_splice, _overwrite))(data, rng)
    if choice < 0.35:
        at = rng.randrange(len(lines))
        lines[at : at + rng.randrange(2)] = rng.choices(lines, k=rng.randrange(3))
        return b"".join(lines)
    word, other = rng.choices(words, k=2)
    new = rng.choice((other[0], rng.choice(_WORDS), rng.choice(tokens or _WORDS)))
    rest = data[word.end() :] if choice < 0.8 else b" " + data[word.start() :]
    return data[: word.start()] + new + rest


def _bytes(data: bytes, rng: Random, tokens: Sequence[bytes] = (), unit: int = 1) -> bytes:
    if b"\0" not in data and data.decode(errors="ignore").encode() == data:
        return _text(data, rng, tokens)
    if rng.random() < 0.1:
        return _text(data, rng, tokens)
    return _overwrite(data, rng, unit) if rng.random() < 0.8 else _splice(data, rng, unit)


def _change_json(node: Any, rng: Random) -> None:
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    old, choice = node[key], rng.random()
    if isinstance(old, dict | list) and old and choice < 0.85:
        _change_json(old, rng)
    elif (choice := rng.random()) < 0.1:
        del node[key]
    elif choice < 0.2:
        node[key] = rng.choice(([], {}, [old], {"x": old}, old * 2 if type(old) is list else [[]]))
    elif type(old) in (int, float) and abs(old) < 1e300 and choice < 0.6:
        node[key] = rng.choice((old + 1, old - 1, -old, 2 * old, 1000 * old, float(old)))
    else:
        node[key] = rng.choice(_STRINGS if type(old) is str and choice < 0.6 else _VALUES)


def _change_array(data: bytes, shape: list[int], rng: Random) -> tuple[bytes, list[int]]:
    with suppress(zlib.error):
        data = zlib.compress(_bytes(zlib.decompress(data), rng), 1)
        return data, [len(data)]
    if not data or rng.random() < 0.8:
        return _overwrite(data, rng, 4), shape
    array = np.frombuffer(data, np.uint8).reshape(*shape, -1)
    axis = rng.randrange(len(shape))
    rows = np.arange(shape[axis])
    rows = rng.choice((rows[:0], rows[:1], rows[1:], rows[:-1], rows[::-1], 0 * rows, [*rows, 0]))
    array = array.take(rows, axis)
    return array.tobytes(), list(array.shape[:-1])


def _container(data: bytes, rng: Random, changes: int) -> bytes:
    length = storage._TRAILER.unpack(data[-storage._TRAILER.size :])[0]
    end = len(data) - storage._TRAILER.size - length
    index, body = json.loads(data[end : end + length]), bytearray(data[:end])
    choices = sorted(rng.random() for _ in range(changes))
    for choice in choices:
        if choice < 0.7:
            name = rng.choice(list(index["arrays"]))
            offset, size, shape, _ = index["arrays"][name]
            new, shape = _change_array(bytes(body[offset : offset + size]), shape, rng)
            body += bytes(-len(body) % storage._ALIGNMENT)
            checksum = storage._checksum(np.frombuffer(new, np.uint8))
            index["arrays"][name] = [len(body), len(new), shape, checksum]
            body += new
        elif part := index["meta"] if choice < 0.96 else index:
            _change_json(part, rng)
    text = json.dumps(index).encode()
    return bytes(body) + text + storage._TRAILER.pack(len(text), zlib.crc32(text), storage._END)


def mutate(data: bytes, rng: Random, tokens: Sequence[bytes] = ()) -> bytes:
    changes = rng.choice((1, 1, 1, 2, 2, 4))
    if data.startswith(storage._SIGNATURE) and rng.random() < 0.97:
        return _container(data, rng, changes)
    for _ in range(changes):
        data = _bytes(data, rng, tokens)
    return data
