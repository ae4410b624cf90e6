import numpy as np

def format_lines(
    words: np.ndarray, costs: np.ndarray, spellings: np.ndarray, offsets: np.ndarray
) -> np.ndarray: ...
