import numpy as np

def compose_context(
    transducer: tuple[np.ndarray, np.ndarray, np.ndarray],
    width: int,
    center: int,
    first_auxiliary: int,
    max_arcs: int,
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray, np.ndarray]: ...
