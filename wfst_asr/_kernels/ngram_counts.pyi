import numpy as np

def count_ngrams(
    tokens: np.ndarray, num_words: int, begin: int, order: int
) -> list[np.ndarray]: ...
def interpolate(
    shorter: np.ndarray, ngrams: np.ndarray, rows: np.ndarray, discounts: np.ndarray
) -> None: ...
