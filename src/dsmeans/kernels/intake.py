"""Checking and storing a few rows in one call."""

import numpy as np

from dsmeans.kernels.jit import kernel


@kernel
def append(rows: np.ndarray, store: np.ndarray, at: int, limit: float) -> bool:
    """Copy rows to store[at:]. Returns whether they fit there, and are all within ±limit."""
    n, d = rows.shape
    if d != store.shape[1] or at + n > len(store):
        return False
    usable = True
    for i in range(n):
        for j in range(d):
            store[np.uintp(at + i), j] = rows[i, j]
            usable &= abs(rows[i, j]) <= limit
    return usable
