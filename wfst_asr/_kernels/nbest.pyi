from typing import Self

import numpy as np

class PathQueue:
    def __init__(
        self, first_arcs: np.ndarray, targets: np.ndarray, onward: np.ndarray, order: np.ndarray
    ) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[float, list[int]]: ...
