"""Statistics that add up."""

from typing import Self

import numpy as np


class Summable:
    """A dataclass whose fields add up."""

    def __iadd__(self, other: Self) -> Self:
        for name, value in vars(other).items():
            total = getattr(self, name)
            total += value
            setattr(self, name, total)
        return self


def sum_groups(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The groups that occur, and the sum of the rows in each."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return groups[order[starts]], np.add.reduceat(values[order], starts)


def moments(features: np.ndarray) -> np.ndarray:
    """Each frame as a row of a Gaussian's sums: its values, their squares, and a count of one."""
    return np.column_stack([features, features**2, np.ones(len(features), np.float32)])
