import numpy as np

class GraphoneSearch:
    def __init__(
        self, nodes: np.ndarray, phones: np.ndarray, offsets: np.ndarray, begin: int, end: int
    ) -> None: ...
    def run(self, choices: np.ndarray, width: int, beam: float) -> dict[tuple[int, ...], float]: ...
