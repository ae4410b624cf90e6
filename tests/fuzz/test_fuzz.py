import numpy as np
import pytest
from fuzz import harness
from fuzz.harness import Fuzzer, Hang, Target, find_targets

TRIALS = 60


@pytest.mark.parametrize("name", find_targets())
def test_a_damaged_file_gives_a_result_or_a_clear_error(name, tmp_path):
    fuzzer = Fuzzer(find_targets()[name], tmp_path)
    with fuzzer.guarded():
        for number in range(TRIALS):
            try:
                fuzzer.trial(number)
            except (Exception, Hang) as error:
                error.add_note(f"scripts/fuzz.py {name} --replay {number}")
                raise


def spin():
    while True:
        pass


@pytest.mark.parametrize(
    ("fault", "error"),
    [(spin, Hang), (lambda: np.empty(1 << 32, "u1"), MemoryError), (lambda: [][0], IndexError)],
)
def test_the_harness_notices_faults(fault, error, tmp_path, monkeypatch):
    monkeypatch.setattr(harness, "MAX_CPU_SECONDS", 0.05)
    seed, sound = tmp_path / "seed", b"some sound words\n"
    seed.write_bytes(sound)
    target = Target("faulty", lambda _: [seed], lambda path: path.read_bytes() == sound or fault())
    fuzzer = Fuzzer(target, tmp_path)
    with fuzzer.guarded(), pytest.raises(error):
        for number in range(5):
            fuzzer.trial(number)
    assert seed.read_bytes() == sound
