"""How far from a cell's mean its own rows can be expected."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.sampling import median

# Rows of the typical spread that are added to a cell's own, since a few rows say little.
_PRIOR_ROWS = 2.0


def fresh_spread(scaled: Cells) -> np.ndarray:
    """(m,): the mean squared distance of a new row from the mean of its cell."""
    n, sse = scaled.count, scaled.count * scaled.spread
    freedom = np.maximum(n - 1, 0)
    known = freedom > 0
    typical = median(sse[known] / freedom[known]) if known.any() else 0.0
    return (sse + _PRIOR_ROWS * typical) / (freedom + _PRIOR_ROWS) * (1 + 1 / np.maximum(n, 1))


def narrowness(scaled: Cells) -> np.ndarray:
    """(m,): one over the number of columns in which each cell's rows vary, in effect."""
    typical = median(scaled.variance[:: 1 + len(scaled) // 32])
    variance = scaled.variance + typical / np.maximum(scaled.count, 1)[:, None]
    total, squares = np.einsum("ij->i", variance), np.einsum("ij,ij->i", variance, variance)
    return np.divide(squares, total**2, out=np.ones(len(scaled)), where=squares > 0)


def tail_factor(narrowness: np.ndarray, rarity: float) -> np.ndarray:
    """Times its mean, the squared distance that a Gaussian row passes with odds e^-rarity.

    This is the bound of Laurent and Massart. In many dimensions all rows lie at much the same
    distance, so the factor falls toward 1.
    """
    return 1 + 2 * np.sqrt(rarity * narrowness) + 2 * rarity * narrowness
