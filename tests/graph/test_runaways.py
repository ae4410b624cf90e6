"""A determinization that would never end is stopped, by its limit or by the user."""

import signal
import subprocess

import numpy as np
import pytest

from wfst_asr import LimitError
from wfst_asr.fst import algebra, openfst
from wfst_asr.fst.flat import Arcs, Fst

IDENTITY = Fst.from_arcs([Arcs(0, [1, 2], [1, 2], 0, 0)], [0])
# "The 40th label from the end is 1" takes 2 ** 40 states to tell.
STEPS = np.arange(1, 40)
EXPLOSIVE = Fst.from_arcs(
    [
        Arcs(0, [1, 2, 1], [1, 2, 1], 0, [0, 0, 1]),
        *(Arcs(STEPS, n, n, 0, STEPS + 1) for n in (1, 2)),
    ],
    [np.inf] * 40 + [0],
)


@pytest.mark.parametrize("engine", algebra.ENGINES)
def test_a_blow_up_meets_the_limit(engine, monkeypatch):
    monkeypatch.setattr(algebra, "_MIN_ELEMENTS", 2_000_000)
    with pytest.raises(LimitError, match="determinization was still growing"):
        algebra.ENGINES[engine].determinize_composition(IDENTITY, EXPLOSIVE)


def test_ctrl_c_stops_openfst(monkeypatch):
    children, communicate = [], subprocess.Popen.communicate

    def watched(child, *arguments, **options):
        children.append(child)
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        return communicate(child, *arguments, **options)

    monkeypatch.setattr(subprocess.Popen, "communicate", watched)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            algebra.ENGINES["openfst"].determinize_composition(IDENTITY, EXPLOSIVE)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert children[0].wait(60) == -signal.SIGKILL


def test_a_cycle_of_epsilons_is_removed():
    fst = Fst.from_arcs([Arcs([0, 1, 1], [0, 0, 7], [0, 0, 7], [1, 1, 2], [1, 0, 2])], [9, 9, 0])
    assert openfst.remove_epsilons(fst).arcs[["ilabel", "cost"]].tolist() == [(7, 3)]
