import numpy as np

def update_rows(
    transform: np.ndarray, inverses: np.ndarray, linear: np.ndarray, count: float, sweeps: int
) -> None: ...
