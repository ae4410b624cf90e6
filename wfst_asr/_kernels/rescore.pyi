from collections.abc import Callable, Sequence

import numpy as np

END_OF_SENTENCE: int

class Scorer: ...

class TrieScorer(Scorer):
    def __init__(
        self, components: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray, int, int, float]]
    ) -> None: ...

class CallbackScorer(Scorer):
    def __init__(self, function: Callable[[int, int], tuple[float, int]]) -> None: ...

def compose(
    arcs: np.ndarray,
    first_arcs: np.ndarray,
    order: np.ndarray,
    costs: np.ndarray,
    remaining: np.ndarray,
    scorer: Scorer,
    complete: bool,
    beam: float,
    max_histories: int,
    max_arcs: int,
) -> tuple[np.ndarray, np.ndarray] | None: ...
