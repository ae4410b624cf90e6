from mmap import mmap

import numpy as np

def scan_states(
    data: bytes | mmap, position: int, num_states: int, compact: bool
) -> tuple[np.ndarray, np.ndarray, int]: ...
