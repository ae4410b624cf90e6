import numpy as np

PACKED_ARC: np.dtype

def pack(
    transducer: tuple[np.ndarray, np.ndarray, np.ndarray],
    labels: np.ndarray,
    label_costs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.int32]: ...
def find_successors(
    arcs: np.ndarray, column_bits: int, num_columns: int, first: int
) -> np.ndarray: ...
def is_sound(
    arcs: np.ndarray, column_bits: int, num_columns: int, num_transitions: int, max_height: int
) -> bool: ...
