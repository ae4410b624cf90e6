import numpy as np

def remove_local_epsilons(
    transducer: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
