"""Damage that takes more than luck, and the limits on size."""

import json
import signal
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from builders import written
from fuzz import targets_kaldi
from fuzz.targets_stored import decode, gmm_model, graph_for, sound_lattice

import wfst_asr as wa
from wfst_asr import storage
from wfst_asr._kernels.paths import closest_path, topological_ranks
from wfst_asr.interop.numpy_features import NumpyMatrix
from wfst_asr.lattice import soundness
from wfst_asr.typed import typed


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        (int, [3], [3.0, True, "3", None]),
        (float, [3, 0.5], [float("nan"), float("inf"), 10**400, True]),
        (str | None, ["é", "\udce9", None], ["\ud800", 1]),
        (list[tuple[str, int]], [[], [["a", 1]]], [[["a"]], [[1, "a"]], {}, "ab"]),
        (dict[str, float], [{"a": 1}], [{"a": "1"}, []]),
    ],
)
def test_stored_values_must_have_their_type(kind, good, bad):
    assert [typed(value, kind, "x") for value in good] == good
    for value in bad:
        with pytest.raises(ValueError, match='"x" has a value of the wrong kind'):
            typed(value, kind, "x")


def test_an_array_cannot_unpack_past_its_limit(tmp_path):
    with storage.writing(tmp_path / "file", "lm") as writer:
        writer.add_strings("words", ["a" * 999])
    reader = storage.Reader(tmp_path / "file", "lm")
    assert len(reader.unpacked("words", 1000)) == 1000
    with pytest.raises(wa.FileError, match="limit of 999 bytes"):
        reader.unpacked("words", 999)


def test_a_deeply_nested_index_is_damage(tmp_path):
    index = json.dumps({"meta": 0}).replace("0", "[" * 100_000).encode()
    trailer = struct.pack("<QI4s", len(index), zlib.crc32(index), b"end\n")
    (tmp_path / "file").write_bytes(b"wfst-asr lm 1\n" + index + trailer)
    with pytest.raises(wa.FileError, match="nested too deeply"):
        storage.Reader(tmp_path / "file", "lm")


@pytest.mark.parametrize(
    "header", [b"\2\0\xff\xff\xff\xff{", b"\1\0\x28\x23" + b"-" * 8999 + b"1"], ids=["long", "deep"]
)
def test_an_absurd_npy_header_is_refused(header, tmp_path):
    (tmp_path / "u.npy").write_bytes(b"\x93NUMPY" + header)
    with pytest.raises(wa.FileError, match="is not a whole"):
        NumpyMatrix("u", "u", tmp_path / "u.npy").matrix()


def test_a_graph_whose_pdfs_are_not_those_of_its_fingerprint_is_refused():
    graph = graph_for(False)
    table = graph.symbols.transitions.table.copy()
    table["pdf"][1:] += 1000
    symbols = replace(graph.symbols, transitions=replace(graph.symbols.transitions, table=table))
    with pytest.raises(wa.FileError, match="is damaged"):
        wa.Recognizer(replace(graph, symbols=symbols), gmm_model())


def test_words_are_not_added_to_a_graph_that_its_slot_would_cut_short():
    graph = wa.extend_graph(graph_for(False), gmm_model(), {"long": "a b c a b c a b c"})
    with pytest.raises(wa.FileError, match="point outside"):
        wa.extend_graph(
            replace(graph, slot=replace(graph_for(False).slot, ports=no_ways_out(graph))),
            gmm_model(),
            {"b": "b"},
        )


def no_ways_out(graph):
    return graph.slot.ports._replace(ways_out=graph.slot.ports.ways_out[:0])


def test_stored_alignments_must_fill_their_arcs(tmp_path):
    lattice = decode(graph_for(False), gmm_model())
    runs = lattice.runs.copy()
    runs["frames"][0] += 1
    wa.save_lattices(tmp_path / "file", {"u": replace(lattice, runs=runs)})
    with pytest.raises(wa.FileError, match="alignments do not fit"):
        wa.load_lattices(tmp_path / "file")["u"]


def kaldi_lattice(folder, text):
    model, archive = targets_kaldi.sound(folder)[0], written(folder / "lat.ark", f"u\n{text}\n")
    (entry,) = wa.read_kaldi_lattices(archive, model, folder / "lang/words.txt")
    return entry


def test_a_kaldi_lattice_loses_its_dead_ends_and_has_one_length(tmp_path):
    _, lattice = kaldi_lattice(tmp_path, "0 1 1 1,2,4_3\n0 2 2 0,0,4_6\n1\n")
    assert [(each.text, each.duration) for each in lattice.nbest()] == [("a", 0.02)]
    problem = kaldi_lattice(tmp_path, "0 1 1 1,2,4_3_3\n0 1 2 0,0,4_6\n1\n")
    assert "its paths differ in length" in str(problem)


def test_lattices_past_the_limit_are_refused(tmp_path, monkeypatch):
    lattice, aligned = sound_lattice(), decode(graph_for(False), gmm_model())
    wa.save_lattices(tmp_path / "file", {"u": lattice})
    monkeypatch.setattr(soundness, "MAX_ARCS", 2)
    for attempt in (
        lambda: wa.load_lattices(tmp_path / "file")["u"],
        lambda: wa.save_lattices(tmp_path / "other", {"u": lattice}),
        lambda: wa.Lattice.from_fst(lattice.to_fst()),
        lambda: wa.write_kaldi_lattices(tmp_path / "out.ark", {"u": aligned}),
    ):
        with pytest.raises(wa.LimitError, match="over the limit of 2;"):
            attempt()
    assert "over the limit of 2;" in str(kaldi_lattice(tmp_path, "0 1 1 1,2,4_3_3\n1\n"))


def test_ranks_lead_forward_unless_there_is_a_cycle():
    rng = np.random.default_rng(0)
    pairs = np.sort([rng.choice(30, 2, replace=False) for _ in range(80)])
    sources, targets = rng.permutation(30).astype(np.int32)[pairs.T]
    ranks = topological_ranks(sources, targets, 30)
    assert sorted(ranks) == list(range(30)) and (ranks[sources] < ranks[targets]).all()
    assert topological_ranks(np.append(sources, targets), np.append(targets, sources), 30) is None


def test_a_signal_stops_a_kernel_midway():
    """Run to its end, this would fill in ten million million cells."""
    size = 3_000_000
    sources, labels = np.zeros(size, np.int32), np.ones(size, np.int32)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            closest_path(sources, labels, labels, labels)
    finally:
        signal.signal(signal.SIGVTALRM, before)
