import threading

import pytest

from wfst_asr.parallel import thread_map


@pytest.mark.parametrize("ending", ["closed", "failed"])
def test_a_map_that_ends_early_stops_the_calls_under_way(ending):
    spinning, stopped = threading.Event(), threading.Event()

    def call(item):
        if item == 0:
            spinning.wait(60)
            return 1 / (ending == "closed")
        try:
            while True:
                spinning.set()
        finally:
            stopped.set()

    results = thread_map(call, range(2), jobs=2)
    if ending == "closed":
        next(results), results.close()
    else:
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert stopped.wait(60)
