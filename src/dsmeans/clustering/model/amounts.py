"""Means and variances in the user's units, from cells on a log scale."""

from collections.abc import Sequence

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column, has_logs, restore

# Three-point Gauss-Hermite quadrature: places in deviations, and their weights.
_PLACES, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


def amounts_of(cells: Cells, columns: Sequence[Column]) -> Cells:
    """Each cell in the user's units, taking its logarithms for Gaussian. Small cells nearly are."""
    if not has_logs(columns):
        return cells
    values = restore(cells.mean + _PLACES[:, None, None] * np.sqrt(cells.variance), columns)
    mean = np.einsum("i,ijk->jk", _WEIGHTS, values)
    return Cells(cells.count, mean, np.einsum("i,ijk->jk", _WEIGHTS, (values - mean) ** 2))
