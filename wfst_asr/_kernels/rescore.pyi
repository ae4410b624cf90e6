import numpy as np

def rescore(
    arcs: np.ndarray,
    num_states: int,
    nodes: np.ndarray,
    lm_words: np.ndarray,
    start: int,
    end_word: int,
    max_arcs: int,
) -> tuple[np.ndarray, np.ndarray]: ...
