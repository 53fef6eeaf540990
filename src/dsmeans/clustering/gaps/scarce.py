"""Columns that many rows lack.

Each of their few values speaks for several rows, which would make every chance clump a cluster.
So a value is pooled with those of its neighbours.
"""

import numpy as np

from dsmeans.clustering.cells import FULL_CELL, MIN_ROWS, Cells
from dsmeans.kernels.links import neighbours

# A column of n values is scarce if its gaps for each value pass both this and n / so many.
_GAPS_PER_VALUE, _MANY_VALUES = 0.6, 512
# In deviations of the pooled values. It hides single ones, and leaves a wide valley open.
_BLUR = 0.35


def is_scarce(n_values: np.ndarray, n_gaps: np.ndarray) -> np.ndarray:
    return n_gaps > n_values * np.maximum(_GAPS_PER_VALUE, n_values / _MANY_VALUES)


def smoothed(
    seen: np.ndarray, points: np.ndarray, own: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """For seen[donors], values like those around each.

    `points` are their scaled rows in the columns that are not scarce, and `own` is `seen` scaled.
    """
    if len(seen) < 2 * MIN_ROWS:  # too few to show a valley or a tie
        return np.full(len(donors), seen.mean())
    levels, rng = np.unique(seen), np.random.default_rng(0)
    is_flag = len(levels) <= 2
    near = neighbours(np.column_stack([points, own * (not is_flag)]), min(FULL_CELL, len(seen) - 1))
    around = np.column_stack([seen, seen[near[0]]]).astype(float)
    if is_flag:  # The levels of a category all draw the same row.
        return around[donors, rng.integers(around.shape[1], size=len(donors))]
    mean, spread = around.mean(axis=1)[donors], around.std(axis=1, ddof=1)[donors]
    drawn = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, rng.normal(mean, spread))]
    is_lattice = 2 * len(levels) < len(seen)
    return drawn if is_lattice else rng.normal(drawn, _BLUR * spread)


def pooled(cells: Cells, points: np.ndarray, n_values: np.ndarray, n_gaps: np.ndarray) -> Cells:
    """The cells, at scaled `points`, with those near them speaking where their own values are few.

    The counts are (m, d), for each cell and column.
    """
    is_unsure = (n_values < MIN_ROWS) & (n_gaps > n_values + 1)
    if not is_unsure.any():
        return cells
    mean, variance = cells.mean.copy(), cells.variance.copy()
    order = ((points**2).sum(axis=1) - 2 * points @ points.T).argsort(axis=1)
    for j in np.flatnonzero(is_unsure.any(axis=0)):
        near = order[at := is_unsure[:, j]]
        weights = n_values[near, j] + 1e-6
        if n_values[:, j].sum() >= len(cells):  # Or all are pooled, as noise could make so few.
            weights *= weights.cumsum(axis=1) - weights < FULL_CELL
        weights /= weights.sum(axis=1, keepdims=True)
        mean[at, j] = (weights * cells.mean[near, j]).sum(axis=1)
        squares = cells.variance[near, j] + (cells.mean[near, j] - mean[at, j, None]) ** 2
        variance[at, j] = (weights * squares).sum(axis=1)
    return Cells(cells.count, mean, variance)
