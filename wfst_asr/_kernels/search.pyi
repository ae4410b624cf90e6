import numpy as np

class Search:
    def __init__(
        self,
        fst: object,
        beam: float,
        lattice_beam: float,
        scale: float,
        max_active: int,
        min_active: int,
        lookahead: int,
    ) -> None: ...
    def reset(self) -> None: ...
    def advance(self, scores: np.ndarray) -> None: ...
    def finish(self) -> tuple[np.ndarray, bool]: ...

class DeadEnd(Exception): ...
