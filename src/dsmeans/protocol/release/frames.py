"""Rows to bounded sums, and noisy sums back to cells.

A frame is a centre and a unit for each column. A row adds 1, u and u² to the sums of one frame,
where u is its offset in those units, clipped. So no row adds much more than any other, and noise
in the same units hides each of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.release.noise import COUNT_NOISE
from dsmeans.protocol.release.pieces import Pieces

# In units. It takes half a percent off a Gaussian's variance.
CLIP = 3.0
# The deviation of u² among Gaussian rows.
_SQUARE_NOISE = 2**0.5
# Cells of more rows than this get more noise, up to a limit. It stays below their sampling error,
# and keeps the coarse passes from adding much to what the fine ones tell about a row.
_QUIET_ROWS, _MOST_NOISE = 7.0, 4.0
# No unit is below these shares: of the cell's typical unit, and of the column's spread.
_LEAST_OF_CELL, _LEAST_OF_COLUMN = 0.14, 1e-3
# How far a cell's variance may be from what was expected, in squared units, before it is measured.
_VARIANCE_DOUBT = 0.7
# Whole numbers with a mean square of more than this about one of them are not all that one.
_MOST_OFF_WHOLE = 0.1
# A sum of squares is not 0 if it exceeds so many deviations of its noise, and its rounding.
_DEVIATIONS, _ROUNDING = 3.0, 1 / 32


@dataclass(frozen=True)
class Frames:
    # What each frame is expected to hold. Its mean is the centre.
    expected: Cells
    # (d,) each column's spread over all rows, and whether it holds whole numbers.
    spread: np.ndarray
    is_whole: np.ndarray

    def __len__(self) -> int:
        return len(self.expected)

    @cached_property
    def unit(self) -> np.ndarray:
        """(k, d). Where a column is constant in a cell, its resolution stands in."""
        scaled = self.expected.variance / self.spread**2
        typical = np.minimum(np.median(scaled, axis=1, keepdims=True), 1)
        least = _LEAST_OF_CELL**2 * typical + _LEAST_OF_COLUMN**2
        return np.maximum(np.sqrt(scaled + least) * self.spread, self.is_whole / CLIP)

    @cached_property
    def noise(self) -> np.ndarray:
        """(k, 1 + 2d): the deviation that one unknown row adds to each sum."""
        more = np.sqrt(np.clip(self.expected.count / _QUIET_ROWS, 1, _MOST_NOISE**2))
        first = np.broadcast_to(more[:, None], self.unit.shape)
        return np.column_stack([np.full(len(self), COUNT_NOISE), first, _SQUARE_NOISE * first])

    def offsets(self, cells: Cells, labels: np.ndarray) -> np.ndarray:
        """(m, d) in units, not clipped. NaN at a gap."""
        return (cells.mean - self.expected.mean[labels]) / self.unit[labels]

    def sums(self, pieces: Pieces, labels: np.ndarray) -> np.ndarray:
        """(k, 1 + 2d). At a gap, a row adds what the frame expects."""
        cells, offset = pieces.cells, self.offsets(pieces.cells, labels)
        is_gap = np.isnan(offset)
        offset = np.clip(np.where(is_gap, 0, offset), -CLIP, CLIP)
        variance = np.where(is_gap, self.expected.variance[labels], cells.variance)
        within = np.minimum(variance / self.unit[labels] ** 2, CLIP**2 - offset**2)
        summed = Cells(pieces.weights(labels), offset, within).merge(labels, len(self))
        means = np.column_stack([np.ones(len(self)), summed.mean, summed.variance + summed.mean**2])
        return np.where(summed.count[:, None] > 0, summed.count[:, None] * means, 0)

    def read(self, sums: np.ndarray, unknown_rows: float, gaps: np.ndarray | float = 0) -> Cells:
        """The cells that noisy sums show, given how many of each one's rows lack each column.

        Counts are as they came, perhaps negative. A sum that noise drowns changes little.
        """
        count, (first, second) = sums[:, 0], np.hsplit(sums[:, 1:], 2)
        expected = self.expected.variance / self.unit**2
        present = np.maximum(count[:, None] - gaps, 1e-3)
        error = np.sqrt(unknown_rows) * self.noise[:, 1:2] / present
        shift = np.clip(first / present / (1 + error**2), -CLIP, CLIP)
        square, square_error = (second - gaps * expected) / present, _SQUARE_NOISE * error
        measured = square - shift**2 + error**2 / (1 + error**2)
        variance = _likely_variance(measured, square_error, expected) * self.unit**2
        mean = self.expected.mean + shift * self.unit
        # Values that may well be all the same are given as that, as one machine would. Otherwise
        # their noise would pass for structure.
        whole = np.rint(mean)
        to_whole = (whole - self.expected.mean) / self.unit
        off_whole = square - 2 * to_whole * first / present + to_whole**2
        allowed = _DEVIATIONS * np.hypot(square_error, 2 * to_whole * error) + _ROUNDING / present
        is_one = off_whole < np.minimum(allowed, _MOST_OFF_WHOLE / self.unit**2)
        is_one &= self.is_whole & (self.unit < 1)  # In a wider frame the noise spans many values.
        is_constant = self._still_constant(second, unknown_rows)
        mean = np.where(is_constant, self.expected.mean[0], np.where(is_one, whole, mean))
        return Cells(count, mean, np.where(is_one | is_constant, 0, variance))

    def _still_constant(self, second: np.ndarray, unknown_rows: float) -> np.ndarray:
        """(d,): the columns that were expected to hold one value throughout, and may do so."""
        deviation = np.sqrt(unknown_rows) * np.linalg.norm(self.noise[:, -1])
        is_quiet = second.sum(axis=0) <= (_DEVIATIONS + 1) * deviation + _ROUNDING
        return is_quiet & constant_columns(self.expected)


def constant_columns(cells: Cells) -> np.ndarray:
    """(d,): the columns that hold one value, but for the rounding of merges."""
    reach = np.ptp(cells.mean, axis=0) + np.sqrt(cells.variance.max(axis=0))
    return reach <= 1e-13 * np.abs(cells.mean[0])


def _likely_variance(measured: np.ndarray, error: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Between what was measured and what was expected, all in squared units.

    A cell that is tighter than expected mostly is so in all columns, and their mean has less noise.
    """
    weight = 1 / (1 + (error / _VARIANCE_DOUBT) ** 2)
    whole = np.maximum((weight * expected).sum(axis=1, keepdims=True), 1e-9)
    surplus = (weight * (measured - expected)).sum(axis=1, keepdims=True) / whole
    common_error = np.linalg.norm(weight * error, axis=1, keepdims=True) / whole
    trust = 1 / (1 + (common_error / _VARIANCE_DOUBT) ** 2)
    factor = np.maximum(1 + trust * surplus, trust * common_error / 2 + 1e-9)
    trust = 1 / (1 + (error / _VARIANCE_DOUBT) ** 2 / np.minimum(factor, 1))
    variance = factor * expected + trust * (measured - factor * expected)
    return np.clip(variance, trust * error / 2, CLIP**2)


def cannot_be_whole(cells: Cells) -> np.ndarray:
    """(m, d): whether a cell is too tight about its mean for its values to be whole numbers."""
    fraction = cells.mean - np.floor(cells.mean)
    least = fraction * (1 - fraction)
    return cells.variance < 0.99 * least - 1e-9 * np.abs(cells.mean)
