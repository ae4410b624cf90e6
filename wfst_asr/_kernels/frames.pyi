import numpy as np

def cut_frames(
    samples: np.ndarray,
    shift: int,
    window: np.ndarray,
    mean_weights: np.ndarray,
    preemphasis: float,
    frames: np.ndarray,
    energies: np.ndarray,
) -> None: ...
def apply_filters(
    spectra: np.ndarray, filters: np.ndarray, starts: np.ndarray, stops: np.ndarray, out: np.ndarray
) -> None: ...
