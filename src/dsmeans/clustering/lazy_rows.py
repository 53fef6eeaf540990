"""Rows that become an array a block at a time, because all at once they would be a large copy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LazyRows:
    shape: tuple[int, int]
    read: Callable[[slice | np.ndarray], np.ndarray]  # of a slice, or of some positions

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, at: slice | np.ndarray) -> np.ndarray:
        return self.read(at)


Rows = np.ndarray | LazyRows
