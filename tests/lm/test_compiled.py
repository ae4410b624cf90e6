import random
from contextlib import suppress

import numpy as np
import pytest
from lm_samples import random_text

from wfst_asr import FileError, NgramModel, load_lm, train_class_lm, train_lm
from wfst_asr.graph.user_grammar import load_grammar
from wfst_asr.lm import cache

MODEL = train_lm(random_text(0, 10), 3)
COST = pytest.approx(MODEL.cost("w0 w1"), abs=1e-4)


@pytest.fixture
def arpa(tmp_path, monkeypatch):
    """An ARPA file that counts as large."""
    monkeypatch.setattr(cache, "MIN_SOURCE_BYTES", 0)
    MODEL.write_arpa(tmp_path / "lm.arpa")
    return tmp_path / "lm.arpa"


def is_mapped(model):
    return not model.nodes.flags.writeable


def test_a_compiled_model_serves_wherever_an_arpa_file_does(tmp_path):
    MODEL.save(tmp_path / "lm")
    assert load_lm(tmp_path / "lm").cost("w0 w1") == COST
    assert np.array_equal(load_grammar(tmp_path / "lm").fst.arcs, load_grammar(MODEL).fst.arcs)


def test_a_changed_field_is_refused_or_harmless(tmp_path):
    generator, refused = random.Random(0), 0
    for _ in range(300):
        nodes = MODEL.nodes.copy()
        value = generator.choice([-1, 2**31 - 1, generator.randrange(len(nodes) + 1)])
        nodes.view(np.int32)[generator.randrange(5 * len(nodes))] = value
        NgramModel(MODEL.words, nodes, "").save(tmp_path / "lm")
        refused += 1
        with suppress(FileError):
            model = load_lm(tmp_path / "lm")
            refused -= 1
            for history in range(len(nodes) - 1):
                assert np.isfinite(model.advance(history, "w1")[0] + model.final_cost(history))
    assert refused > 150


def test_a_class_outside_the_model_is_refused(tmp_path):
    model = train_class_lm(random_text(0), 2)
    model.classes[-1] = 5
    model.save(tmp_path / "lm")
    with pytest.raises(FileError, match="is damaged"):
        load_lm(tmp_path / "lm")


def test_a_large_file_is_compiled_once_and_found_by_content(arpa, cache_folder):
    load_lm(arpa)
    moved = arpa.rename(arpa.with_name("moved.arpa"))
    again = load_lm(moved)
    assert is_mapped(again) and again.name == str(moved) and again.cost("w0 w1") == COST
    assert len(list(cache_folder.iterdir())) == 1
    train_lm(["other words"]).write_arpa(moved)
    assert "other" in load_lm(moved).words


def test_nothing_is_kept_of_a_small_file_or_when_asked_not_to(arpa, cache_folder, monkeypatch):
    NgramModel.load(arpa, cache=False)
    monkeypatch.setattr(cache, "MIN_SOURCE_BYTES", arpa.stat().st_size + 1)
    NgramModel.load(arpa)
    assert not cache_folder.exists()


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda _: b"junk", lambda _: b""])
def test_a_damaged_entry_is_replaced(arpa, cache_folder, damage):
    load_lm(arpa)
    (entry,) = cache_folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert load_lm(arpa).cost("w0 w1") == COST
    assert is_mapped(load_lm(arpa))


def test_a_cache_that_cannot_be_written_fails_nothing(arpa, monkeypatch):
    monkeypatch.setenv("WFST_ASR_CACHE", str(arpa / "below a file"))
    assert load_lm(arpa).cost("w0 w1") == COST


def test_a_file_that_changes_while_it_is_compiled_is_not_kept(arpa, cache_folder):
    def parse():
        arpa.write_text("other")
        return MODEL

    assert cache.compiled_once(arpa, parse, NgramModel.load) is MODEL
    assert not list(cache_folder.iterdir())
