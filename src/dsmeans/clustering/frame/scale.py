"""The scale of each column, so that no unit of measure outweighs the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dsmeans.clustering.cells import FULL_CELL, Cells, plain
from dsmeans.clustering.sampling import spread_evenly
from dsmeans.kernels.scaling import rescale

# A column is described by this many quantiles, each the middle one of so many cells.
_QUANTILES, _CELLS_PER_QUANTILE = 32, 7
# The step between two quantiles counts for at most this many times the step that 60% stay under.
# A Gaussian's widest step is 4 times that.
_WIDEST_STEP = 5.0
# Quantiles at each end that may be sentinels.
_TAIL = 2
# The bulk of a column reaches this many spreads past all but its outer 2%.
_FENCE = 3.0
# Within clusters, a column counts as varying by at least this share of what the others do.
LEAST_VARIANCE = 0.003
# Scaled values are clipped here, so that squared distances stay within float32.
_MAX_SCALED = 1e15


@dataclass(frozen=True, eq=False)
class Scale:
    center: np.ndarray  # (d,)
    spread: np.ndarray  # (d,), positive

    @classmethod
    def unit(cls, n_columns: int) -> Self:
        return cls(np.zeros(n_columns), np.ones(n_columns))

    @classmethod
    def of(cls, cells: Cells, *, per_column: bool = True) -> Self:
        """The median, and the standard deviation that is left when wide gaps are closed.

        Gaps lie between far clusters, and before sentinels and wild values. Counted in full, they
        would flatten the rest of the column. Without `per_column` all columns share one spread.
        """
        picked = cells.take(spread_evenly(say_of(cells), _QUANTILES * _CELLS_PER_QUANTILE))
        quantiles = _quantiles(picked.mean)
        variance = _without_gaps(quantiles).var(axis=0)
        if picked.variance.any():
            within = _quantiles(picked.variance)
            widest = _WIDEST_STEP**2 * np.maximum(variance, within[_QUANTILES // 2])
            variance += np.minimum(within, np.where(widest > 0, widest, np.inf)).mean(axis=0)
        if not variance.all():  # nearly all rows share a value
            variance = np.where(variance > 0, variance, cells.pooled().variance[0])
        if not per_column or _are_components(cells):
            variance = np.full_like(variance, variance.max())
        return cls(quantiles[_QUANTILES // 2], np.where(variance > 0, np.sqrt(variance), 1.0))

    def points(self, values: np.ndarray) -> np.ndarray:
        """(n, d) values in scaled units."""
        return _rescale(values, self.center, self.spread, _MAX_SCALED)

    def apply(self, cells: Cells) -> Cells:
        """Cells in scaled units."""
        variance = _rescale(cells.variance, 0 * self.center, self.spread**2, _MAX_SCALED**2)
        return Cells(cells.count, self.points(cells.mean), variance)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[_CELLS_PER_QUANTILE // 2 :: _CELLS_PER_QUANTILE]


def _are_components(cells: Cells) -> bool:
    """Whether many columns vary less and less from first to last, as principal components do.

    Such columns have one unit. Scaled one by one, the many faint ones would drown the first.
    """
    if (lag := cells.n_columns // 8) < 3:
        return False
    variance = cells.pooled().variance[0]
    return bool(np.mean(variance[:-lag] > variance[lag:]) > 0.9)


def _rescale(values: np.ndarray, origin: np.ndarray, unit: np.ndarray, limit: float) -> np.ndarray:
    if values.shape[1:] != unit.shape:
        raise ValueError("the values and the scale differ in their columns")
    return rescale(plain(values), plain(origin), plain(unit), limit)


def with_tails_tamed(scaled: Cells) -> Cells:
    """Scaled cells, with their distance past the bulk of each column counted by its log.

    Wild values stay apart from the bulk, but no longer take most cells, axes and clusters.
    """
    if np.abs(scaled.mean).max(initial=0) < 2 * _FENCE:
        return scaled
    some = np.sort(scaled.mean.take(spread_evenly(say_of(scaled), 4 * _QUANTILES), axis=0), axis=0)
    held = scaled.mean.clip(some[_TAIL] - _FENCE, some[-1 - _TAIL] + _FENCE)
    beyond = np.abs(scaled.mean - held) / _FENCE
    mean = held + np.copysign(_FENCE * np.log1p(beyond), scaled.mean - held)
    return Cells(scaled.count, mean, scaled.variance / (1 + beyond) ** 2)


def variance_within(groups: Cells) -> np.ndarray:
    """(d,): the mean variance of the groups' rows. A few very wide groups do not set it."""
    some = np.sort(groups.variance.take(spread_evenly(groups.count, _QUANTILES), axis=0), axis=0)
    widest = _WIDEST_STEP**2 * some[_QUANTILES // 2]
    tamed = np.minimum(groups.variance, np.where(widest > 0, widest, np.inf))
    return groups.count @ tamed / groups.n_rows


def say_of(cells: Cells) -> np.ndarray:
    """(m,): the weight of each cell in what is learnt about the columns. No pile speaks for all."""
    return np.sqrt(np.minimum(cells.count, FULL_CELL))


def _without_gaps(quantiles: np.ndarray) -> np.ndarray:
    steps = np.diff(quantiles, axis=0, prepend=quantiles[:1])
    ties = np.count_nonzero(steps == 0, axis=0)
    at = ties + 3 * (len(steps) - 1 - ties) // 5
    usual = np.sort(steps, axis=0)[at, np.arange(len(at))]
    # Where many rows share a value, the steps say little of how wide one may be. Then only the
    # tails are suspect, and only if there is a middle to protect.
    widest, is_tied = np.tile(_WIDEST_STEP * usual, (len(steps), 1)), 4 * ties > len(steps)
    widest[1 + _TAIL : -_TAIL, is_tied] = np.inf
    widest[:, quantiles[_TAIL] == quantiles[-1 - _TAIL]] = np.inf
    return np.minimum(steps, widest).cumsum(axis=0)
