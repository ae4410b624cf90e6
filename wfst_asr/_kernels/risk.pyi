import numpy as np

VOTE: np.dtype

def align_paths(
    arcs: np.ndarray,
    posteriors: np.ndarray,
    frames: np.ndarray,
    slots: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
) -> np.ndarray: ...
