import numpy as np

ROW_PADDING: int

def is_supported(level: int) -> bool: ...
def score(
    weights: np.ndarray, offsets: np.ndarray, features: np.ndarray, out: np.ndarray, level: int
) -> None: ...
def accumulate(
    weights: np.ndarray,
    offsets: np.ndarray,
    features: np.ndarray,
    pdfs: np.ndarray,
    sums: np.ndarray,
    level: int,
) -> float: ...
