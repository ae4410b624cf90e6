import numpy as np

ANY_WORD: int
RAW_LINK: np.dtype
RUN: np.dtype
WORD_ARC: np.dtype

def align_words(
    links: np.ndarray,
    complete: bool,
    ended_phones: np.ndarray,
    speller: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    scale: float,
    beam: float,
    max_steps: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None: ...
def read_tokens(
    ends: np.ndarray, trail: np.ndarray, tokens: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def spell_out(
    arcs: np.ndarray,
    frames: np.ndarray,
    trail: np.ndarray,
    entry_costs: np.ndarray,
    loop_costs: np.ndarray,
) -> np.ndarray: ...
