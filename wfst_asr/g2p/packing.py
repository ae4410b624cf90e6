"""N-grams in two or three bytes each, where a compiled language model takes twenty."""

import zlib

import numpy as np

from wfst_asr import storage
from wfst_asr._kernels.ngram import NGRAM, is_sound, link_suffixes
from wfst_asr.lm.arpa import MAX_ORDER

_COSTS = ("cost", "backoff_cost")
_STEP = 1 / 8
_MAX_NODES = 50_000_000


def round_costs(nodes: np.ndarray) -> None:
    """Round in place to what is stored, so that a model guesses alike before and after."""
    for name in _COSTS:
        nodes[name] = np.rint(nodes[name] / _STEP).clip(0, 255) * _STEP


def write_nodes(writer: storage.Writer, nodes: np.ndarray, num_words: int) -> None:
    index = np.min_scalar_type(num_words).newbyteorder("<")
    columns = {name: (nodes[name] / _STEP).astype(np.uint8) for name in _COSTS}
    columns["word"] = nodes["word"].astype(index)
    columns["children"] = np.diff(nodes["first_child"], prepend=1).astype(index)
    for name, column in columns.items():
        writer.add(name, np.frombuffer(zlib.compress(column.data, 4), np.uint8))


def read_nodes(reader: storage.Reader, num_words: int) -> np.ndarray:
    def column(name: str, dtype: np.dtype) -> np.ndarray:
        return np.frombuffer(reader.unpacked(name, _MAX_NODES * dtype.itemsize), dtype)

    index = np.min_scalar_type(num_words).newbyteorder("<")
    words = column("word", index)
    nodes = np.zeros(len(words), NGRAM)
    nodes["word"] = words
    nodes["first_child"] = 1 + np.cumsum(column("children", index), dtype=np.int32)
    for name in _COSTS:
        nodes[name] = column(name, np.dtype(np.uint8)) * np.float32(_STEP)
    storage.require(is_sound(nodes, num_words, MAX_ORDER), "its n-grams form no trie")
    link_suffixes(nodes)
    return nodes
