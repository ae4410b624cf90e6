import numpy as np

def exchange(
    bigrams: np.ndarray, initial: np.ndarray, num_fixed: int, max_passes: int
) -> np.ndarray: ...
