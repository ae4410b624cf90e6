import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from wfst_asr import cache, storage


@dataclass
class Thing:
    kind: str
    value: str
    reopened: bool = False

    def save(self, path):
        with storage.writing(path, self.kind, durable=False) as writer:
            writer.meta["value"] = self.value


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("WFST_ASR_CACHE", str(tmp_path))
    return tmp_path


def get(key, builds, kind="graph", meanwhile=lambda: None):
    def build():
        builds.append(key)
        meanwhile()
        return Thing(kind, key)

    def reopen(path):
        return Thing(kind, storage.Reader(path, kind).meta["value"], True)

    return cache.cached(kind, key, build, reopen)


def test_of_simultaneous_first_uses_one_builds_and_all_reopen(root):
    builds = []
    with ThreadPoolExecutor(4) as pool:
        things = list(pool.map(lambda _: get("a", builds, "lm", lambda: time.sleep(0.1)), range(4)))
    assert things == [Thing("lm", "a", True)] * 4 and builds == ["a"]
    assert len(list((root / "lm").iterdir())) == 1


def test_a_failed_build_keeps_its_error_and_leaves_nothing(root):
    with pytest.raises(FileNotFoundError):
        get("a", [], meanwhile=(root / "absent").read_text)
    assert not list((root / "graph").iterdir())


def test_a_builder_that_never_ends_is_not_waited_for_for_ever(monkeypatch):
    monkeypatch.setattr(cache, "MAX_WAIT_SECONDS", 0.05)
    builds = []
    assert get("a", builds, meanwhile=lambda: get("a", builds)).reopened
    assert builds == ["a", "a"]


def test_a_cache_that_cannot_be_written_gives_what_was_built(root, caplog):
    (root / "graph").write_text("a file in the way")
    assert get("a", []) == Thing("graph", "a")
    assert "WFST_ASR_CACHE" in caplog.text


def test_a_full_cache_drops_only_its_own_least_recently_used_entry(root, monkeypatch):
    kinds, builds = {"a": "lm", "b": "g2p", "c": "graph"}, []
    for key in "ab":
        get(key, builds, kinds[key])
    size = sum(path.stat().st_size for path in root.glob("*/*"))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", size + 10)
    (root / "lm" / "mine.lm").write_text("not an entry")
    for path in root.glob("*/*"):
        os.utime(path, (0, 0))
    for key in "acacb":
        get(key, builds, kinds[key])
    assert builds == list("abcb") and (root / "lm" / "mine.lm").exists()
