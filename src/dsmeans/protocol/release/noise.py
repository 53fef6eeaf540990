"""The one place where noise is made.

A floor alone protects no row: a member subtracts four rows that it knows, and reads the fifth. So
every number that leaves carries the noise that `min_rows` - 1 unknown rows would add to it.
"""

import numpy as np

from dsmeans.protocol.keys import Entropy

# A row that may or may not be there adds this standard deviation to a count.
COUNT_NOISE = 0.5
# Noise alone reaches so many of its deviations once in 30,000 counts.
_SURE_DEVIATIONS = 4.0


def draw_noise(per_row: np.ndarray, unknown_rows: float, entropy: Entropy) -> np.ndarray:
    """Gaussian noise for sums to which one unknown row would add the deviations `per_row`."""
    bits = np.frombuffer(entropy(16 * per_row.size), "<u8").reshape(2, *per_row.shape)
    radius, turn = ((bits >> 11) + 1) / 2.0**53
    normal = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn)  # Box and Muller
    return np.sqrt(unknown_rows) * per_row * normal


def count_deviation(unknown_rows: float) -> float:
    return COUNT_NOISE * unknown_rows**0.5


def sure_count(unknown_rows: float) -> float:
    """A noisy count above this shows that there are rows."""
    return _SURE_DEVIATIONS * count_deviation(unknown_rows) + 0.5
