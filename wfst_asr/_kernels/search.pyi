import numpy as np

class Search:
    def __init__(
        self,
        arcs: np.ndarray,
        words: np.ndarray,
        final_states: np.ndarray,
        final_costs: np.ndarray,
        transitions: np.ndarray,
        loops: np.ndarray,
        num_columns: int,
        column_bits: int,
        max_height: int,
        beam: float,
        lattice_beam: float,
        scale: float,
        max_active: int,
        min_active: int,
    ) -> None: ...
    @property
    def tokens_expanded(self) -> int: ...
    def reset(self) -> None: ...
    def advance(self, scores: np.ndarray) -> None: ...
    def finish(self) -> tuple[np.ndarray, bool]: ...

class DeadEnd(Exception): ...
