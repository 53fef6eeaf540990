"""Changing the units of each column. NumPy is slow to broadcast along a few of them."""

import numpy as np

from dsmeans.kernels.jit import kernel


@kernel
def rescale(values: np.ndarray, origin: np.ndarray, unit: np.ndarray, limit: float) -> np.ndarray:
    """(values - origin) / unit, held within ±limit. NaN stays."""
    scaled = np.empty(values.shape)
    for i in range(len(values)):
        for j in range(len(unit)):
            value = (values[i, j] - origin[j]) / unit[j]
            scaled[i, j] = limit if value > limit else -limit if value < -limit else value
    return scaled
