import numpy as np

ROW_PADDING: int

def is_supported(level: int) -> bool: ...
def score(
    weights: np.ndarray, offsets: np.ndarray, features: np.ndarray, out: np.ndarray, level: int
) -> None: ...
def visit(
    weights: np.ndarray,
    offsets: np.ndarray,
    features: np.ndarray,
    frames: np.ndarray,
    pdfs: np.ndarray,
    gains: np.ndarray,
    sums: np.ndarray | None,
    expected: np.ndarray | None,
    level: int,
) -> np.ndarray: ...
