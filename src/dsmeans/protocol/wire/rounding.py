"""Rounding of released statistics, so that no row can be solved for.

Unrounded, a column's only non-zero value is exactly count × mean. Here a variance becomes a power
of two, and a mean a multiple of a step near its standard error. A value that all rows share has
variance 0 and stays exact: the clustering reads each column's resolution from such values.
"""

import numpy as np

from dsmeans.clustering.cells import Cells

# Exponents of two for a variance: from near float64's least to past the square of any row's value.
MIN_EXPONENT, MAX_EXPONENT = -1000, 670
_MANTISSA_BITS = 52


def round_cells(cells: Cells) -> Cells:
    varies = cells.variance > 0
    # A step finer than the mean's last bit would round nothing, and need a huge multiple.
    last_bit = np.frexp(cells.mean)[1] - _MANTISSA_BITS
    finest = np.where(cells.mean == 0, MIN_EXPONENT, 2 * last_bit + _bits(cells.count))
    exponent = np.rint(np.log2(np.where(varies, cells.variance, 1.0))).astype(np.int64)
    exponent = np.clip(np.maximum(exponent, finest), MIN_EXPONENT, MAX_EXPONENT)
    step = mean_step(cells.count, exponent)
    multiple = np.rint(np.where(varies, cells.mean, 0.0) / step)
    # Adding zero turns -0.0 into 0.0, whose sign would tell on which side the true mean lay.
    mean = np.where(varies, multiple * step, cells.mean) + 0.0
    return Cells(cells.count, mean, np.where(varies, np.ldexp(1.0, exponent), 0.0))


def mean_step(count: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """A power of two within a factor √2 or so of the standard error √(2^exponent / count).

    Only integers decide it, so every CPU finds the same step.
    """
    return np.ldexp(1.0, (exponent - _bits(count) + 1) // 2)


def _bits(count: np.ndarray) -> np.ndarray:
    return np.frexp(count)[1][:, None]
