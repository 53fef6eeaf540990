"""The scale of each column, so that no unit of measure outweighs the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dsmeans.clustering.cells import Cells, plain
from dsmeans.clustering.frame.comb import tooth_variances
from dsmeans.clustering.sampling import spread_evenly
from dsmeans.kernels.scaling import clamp, rescale

# The share of rows, at each end of a column, that is not trusted to set its scale.
_TAIL_SHARE = 0.005
# Values are pulled in to this many widths of the trusted range beyond it. Ordinary tails stay as
# they are, and one value of 10¹² cannot flatten the column.
_FENCE = 3.0
# Cells that are enough to place the fences.
_FENCE_CELLS = 200
# A column has a gap if 8 of those cells lie 6 times as far apart as 8 others on each side of them.
_SPAN = 8
_GAP = 6.0
# The evenness of a Gaussian column, and the least share of its spread that a gapped one keeps.
_EVEN = 0.85
_MIN_KEPT = 0.25
# Rows that are enough to find a repeated value in, and too few for float32 to repeat by chance.
_LONE_ROWS = 256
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
        """Mean and standard deviation, with wild values pulled in and gaps discounted.

        Without `per_column` all columns share one spread, so distances keep their proportions.
        """
        picked = cells.take(spread_evenly(cells.count, _FENCE_CELLS))
        low, high = _trusted_range(picked, cells.n_rows)
        margin = np.where(high > low, _FENCE * (high - low), np.inf)
        mean = clamp(cells.mean, low - margin, high + margin)
        variance = clamp(cells.variance, np.zeros(len(low)), margin**2)
        tamed = Cells(cells.count, mean, variance).pooled()
        variance = tamed.variance[0]
        if per_column:
            values = _sorted_columns(picked.mean)[:, 2 * _SPAN : -2 * _SPAN]
            variance = variance * _share_without_gaps(cells, picked, values)
            for j, within in tooth_variances(cells, picked, values).items():
                variance[j] = min(variance[j], within)
        else:
            variance = np.full_like(variance, variance.max())
        return cls(tamed.mean[0], np.where(variance > 0, np.sqrt(variance), 1.0))

    def points(self, values: np.ndarray) -> np.ndarray:
        """(n, d) values in scaled units."""
        return _rescale(values, self.center, self.spread, _MAX_SCALED)

    def apply(self, cells: Cells) -> Cells:
        """Cells in scaled units."""
        variance = _rescale(cells.variance, 0 * self.center, self.spread**2, _MAX_SCALED**2)
        return Cells(cells.count, self.points(cells.mean), variance)


def _rescale(values: np.ndarray, origin: np.ndarray, unit: np.ndarray, limit: float) -> np.ndarray:
    if values.shape[1:] != unit.shape:
        raise ValueError("the values and the scale differ in their columns")
    return rescale(plain(values), plain(origin), plain(unit), limit)


def _trusted_range(picked: Cells, n_rows: float) -> tuple[np.ndarray, np.ndarray]:
    """Per column, the range of the rows outside the tails."""
    # Among few rows the tail is the one most extreme row.
    share = max(_TAIL_SHARE, 1 / n_rows) if n_rows >= 10 else 0
    tail = int(np.ceil(share * _FENCE_CELLS))
    deviation = np.sqrt(picked.variance)
    low, high = _sorted_columns(picked.mean - deviation), _sorted_columns(picked.mean + deviation)
    return low[:, tail], high[:, -1 - tail]


def _share_without_gaps(cells: Cells, picked: Cells, values: np.ndarray) -> np.ndarray:
    """Per column, the share of the variance that is not owed to gaps between clumps of values.

    Gaps widen a column, so plain standardizing would mute the very columns that show clusters.
    The geometric mean of the widths of equal shares of the rows takes little notice of a gap.
    """
    widths = values[:, _SPAN:] - values[:, :-_SPAN]
    before, after = np.minimum.accumulate(widths, 1), np.minimum.accumulate(widths[:, ::-1], 1)
    clumped = (widths > _GAP * np.maximum(before, after[:, ::-1])).any(axis=1) & (before[:, -1] > 0)
    share = np.ones(len(values))
    if not clumped.any():
        return share
    between, within = values.var(axis=1), np.einsum("ij->j", picked.variance) / len(picked)
    clumped &= between > within  # else the cells are wide enough to fill the gap
    if clumped.any() and (clumped := clumped & ~repeated_columns(cells)).any():
        widths = widths[clumped]
        evenness = np.exp(np.log(widths).mean(axis=1)) / widths.mean(axis=1)
        kept = np.clip(evenness / _EVEN, _MIN_KEPT, 1) ** 2
        between, within = between[clumped], within[clumped]
        share[clumped] = (kept * between + within) / (between + within)
    return share


def repeated_columns(cells: Cells) -> np.ndarray:
    """(d,): whether rows are seen to share values, as whole numbers do."""
    several = cells.variance.take(np.flatnonzero(cells.count > 1), axis=0)
    in_one_cell = np.bincount(np.flatnonzero(several == 0) % cells.n_columns, None, cells.n_columns)
    lone = _sorted_columns(cells.mean.take(np.flatnonzero(cells.spread == 0)[:_LONE_ROWS], axis=0))
    return (in_one_cell > 0) | (lone[:, 1:] == lone[:, :-1]).any(axis=1)


def _sorted_columns(values: np.ndarray) -> np.ndarray:
    """(d, n), from (n, d)."""
    columns = values.T.copy()
    columns.sort()
    return columns
