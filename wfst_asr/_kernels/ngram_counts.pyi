import numpy as np

def count_ngrams(
    tokens: np.ndarray, num_words: int, begin: int, order: int
) -> list[np.ndarray]: ...
