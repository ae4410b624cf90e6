import numpy as np

def determinize_composition(
    left: tuple[np.ndarray, np.ndarray, np.ndarray],
    right: tuple[np.ndarray, np.ndarray, np.ndarray],
    max_elements: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
