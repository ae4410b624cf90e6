from dataclasses import replace

import numpy as np
import pytest
from builders import random_task, written

from wfst_asr import (
    FileError,
    Graph,
    MismatchError,
    Model,
    Recognizer,
    load_lattices,
    save_lattices,
)

LOADERS = {
    "model": lambda path: Model.load(path).lexicon,
    "graph": Graph.load,
    "lattices": lambda path: list(load_lattices(path).values()),
}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return random_task(np.random.default_rng(0), tmp_path_factory.mktemp("task"), (3, 1), True)


def decode(graph, model, frames=40):
    features = np.random.default_rng(frames).normal(size=(frames, model.gmms.dimension))
    return Recognizer(graph, model).decode_features(features).lattice


@pytest.fixture(scope="module")
def stored(task):
    folder = task.lm.parent
    replace(task.model, get_lexicon=lambda: task.lexicon).save(folder / "model")
    task.graph.save(folder / "graph")
    lattices = {name: decode(task.graph, task.model, len(name) * 20) for name in ("zé", "", "a")}
    save_lattices(folder / "lattices", lattices)
    return folder


def test_a_stored_model_and_graph_decode_as_they_did(task, stored):
    lattice = decode(stored / "graph", Model.load(stored / "model"))
    assert lattice.arcs.tolist() == decode(task.graph, task.model).arcs.tolist()
    for new, old in zip(
        LOADERS["model"](stored / "model").entries, task.lexicon.entries, strict=True
    ):
        assert new[:3] == (old.word, old.phones, pytest.approx(old.cost))


def test_stored_lattices_keep_their_order_and_their_paths(task, stored):
    lattices = load_lattices(stored / "lattices")
    assert list(lattices) == ["zé", "", "a"]
    for name, lattice in lattices.items():
        original = decode(task.graph, task.model, len(name) * 20)
        assert lattice.arcs.tolist() == original.arcs.tolist()
        assert lattice.best_path(phones=True) == original.best_path(phones=True)
        assert lattice.lm == str(task.lm)


def test_a_file_of_no_lattices_is_empty(tmp_path):
    save_lattices(tmp_path / "lattices", {})
    assert dict(load_lattices(tmp_path / "lattices")) == {}


@pytest.mark.parametrize("kind", LOADERS)
def test_a_truncated_file_is_an_error(stored, tmp_path, kind):
    data = (stored / kind).read_bytes()
    for size in [*range(30), *range(30, len(data), 997), *range(len(data) - 20, len(data))]:
        (tmp_path / "cut").write_bytes(data[:size])
        with pytest.raises(FileError, match="cut: is"):
            LOADERS[kind](tmp_path / "cut")


@pytest.mark.parametrize("kind", LOADERS)
def test_a_flipped_bit_is_an_error(stored, tmp_path, kind):
    data = np.fromfile(stored / kind, np.uint8)
    rng = np.random.default_rng(0)
    for at in rng.choice(np.flatnonzero(data), 150):  # zeros may be padding, which is never read
        damaged = data.copy()
        damaged[at] ^= 1 << rng.integers(8)
        damaged.tofile(tmp_path / "damaged")
        with pytest.raises(FileError):
            LOADERS[kind](tmp_path / "damaged")


@pytest.mark.parametrize("kind", LOADERS)
def test_a_foreign_or_missing_file_is_an_error(stored, tmp_path, kind):
    for other in LOADERS.keys() - {kind}:
        with pytest.raises(FileError, match=f"not a wfst-asr {kind} file, but a {other} file"):
            LOADERS[kind](stored / other)
    for path in (written(tmp_path / "notes", "hello"), tmp_path, tmp_path / "missing"):
        with pytest.raises(FileError, match=f"{kind} file"):
            LOADERS[kind](path)


def test_a_later_format_asks_for_an_upgrade(stored, tmp_path):
    body = (stored / "graph").read_bytes().partition(b"\n")[2]
    (tmp_path / "graph").write_bytes(b"wfst-asr graph 99\n" + body)
    with pytest.raises(FileError, match=r"format 99.*upgrade"):
        Graph.load(tmp_path / "graph")


def spoilt(owner, name, field, value):
    array = getattr(owner, name).copy()
    (array[field] if field else array)[-1] = value
    return replace(owner, **{name: array})


@pytest.mark.parametrize(
    "fault",
    [
        ("arcs", "next", 2**31 + 10**6),
        ("arcs", "label", 2**32 - 1),
        ("arcs", "cost", np.nan),
        ("words", None, 999),
        ("final_states", None, -1),
        ("transitions", None, 10**6),
        ("loops", "column", 10**6),
    ],
    ids=str,
)
def test_a_graph_that_points_outside_itself_never_reaches_the_search(task, tmp_path, fault):
    replace(task.graph, fst=spoilt(task.graph.fst, *fault)).save(tmp_path / "graph")
    with pytest.raises(FileError, match="damaged"):
        Graph.load(tmp_path / "graph")


@pytest.mark.parametrize(
    "fault",
    [
        ("arcs", "target", 0),
        ("arcs", "target", 10**6),
        ("arcs", "word", -1),
        ("arcs", "lm_cost", np.nan),
        ("arcs", "num_runs", 10**6),
        ("runs", "transition", 10**6),
    ],
    ids=str,
)
def test_a_lattice_that_points_outside_itself_is_an_error(task, tmp_path, fault):
    save_lattices(tmp_path / "lattices", {"u": spoilt(decode(task.graph, task.model), *fault)})
    with pytest.raises(FileError, match="damaged"):
        LOADERS["lattices"](tmp_path / "lattices")


@pytest.mark.parametrize(
    ("part", "fault"),
    [
        ("emissions", ("variances", None, 0)),
        ("emissions", ("offsets", None, 10**6)),
        ("tree", ("nodes", "place", 1)),
        ("tree", ("roots", None, 10**6)),
        ("transitions", ("table", "pdf", 10**6)),
    ],
    ids=str,
)
def test_a_model_whose_parts_disagree_is_an_error(task, tmp_path, part, fault):
    replace(task.model, **{part: spoilt(getattr(task.model, part), *fault)}).save(
        tmp_path / "model"
    )
    with pytest.raises(FileError, match="damaged"):
        Model.load(tmp_path / "model")


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(task, tmp_path):
    lattice = decode(task.graph, task.model)
    save_lattices(tmp_path / "lattices", {"old": lattice})
    with pytest.raises(MismatchError, match="two lattices are named new"):
        save_lattices(tmp_path / "lattices", [("new", lattice), ("new", lattice)])
    assert list(load_lattices(tmp_path / "lattices")) == ["old"]
    assert [path.name for path in tmp_path.iterdir()] == ["lattices"]


def test_a_file_of_another_kind_is_not_overwritten(task, tmp_path):
    with pytest.raises(FileError, match="will not be overwritten"):
        task.graph.save(written(tmp_path / "notes", "hello"))
    assert (tmp_path / "notes").read_text() == "hello"
