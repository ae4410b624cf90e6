import numpy as np

def disambiguate(
    arcs: np.ndarray, num_states: int, scale: float, beam: float, max_edges: int
) -> tuple[np.ndarray, np.ndarray] | None: ...
