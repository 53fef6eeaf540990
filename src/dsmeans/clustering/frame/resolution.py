"""What repeated values do and do not say.

Whole numbers leave empty gaps that are no valleys, and a row that is listed twice is not fresh
evidence. Both are read from the cells in which all rows share a value.
"""

from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS, Cells, n_labels

# So many evenly spaced values are steps of a measure. Fewer may be groups, like 0, 10 and 20.
MEASURE_LEVELS = 6
# Among fewer distinct rows than this, each may well be a group, and its repeats count for more.
FEW_DISTINCT = 30
# Rows share a value if their scaled variance is under this, which the rounding of sums may leave.
EXACT = 1e-6
# A cell counts for at most this many times the rows of the cell at the ninth decile.
_HEAVIEST = 100.0


class Lattice(NamedTuple):
    step: np.ndarray  # (d,) the spacing of each column's values, or 0 if they have none
    levels: np.ndarray  # (d,) how many distinct values are seen
    ties: np.ndarray  # (d,) the chance that two cells share their value

    @classmethod
    def of(cls, cells: Cells, spread: np.ndarray) -> "Lattice":
        is_exact = cells.variance <= EXACT * spread**2
        n_exact = is_exact.sum(axis=0)
        values = np.where(is_exact, cells.mean, np.nan).T.copy()
        values.sort()
        gaps = np.diff(values[:, : n_exact.max()])
        found = cls(
            np.zeros(len(gaps)), 1 + np.count_nonzero(gaps > 0, axis=1), np.zeros(len(gaps))
        )
        # Values that are all distinct show no lattice, unless they are most of what there is.
        is_few = (2 * n_exact > len(cells)) & (found.levels < FEW_DISTINCT)
        at = np.flatnonzero((found.levels > 1) & ((found.levels < n_exact) | is_few))
        if not len(at):
            return found
        gaps, n_gaps = gaps[at], found.levels[at] - 1
        least = np.where(gaps > 0, gaps, np.inf).min(axis=1)
        is_even = (
            4 * np.count_nonzero((gaps > 0) & (gaps < 1.01 * least[:, None]), axis=1) >= n_gaps
        )
        is_whole = ~(values[at] > np.floor(values[at])).any(axis=1)
        are_groups = is_whole & (n_gaps > 1) & (n_gaps + 1 < MEASURE_LEVELS)
        found.step[at] = is_even * np.where(are_groups, np.minimum(least, 1), least)
        place = np.arange(1, 1 + gaps.shape[1])
        earlier_equals = place - np.maximum.accumulate(place * (gaps != 0), axis=1)
        found.ties[at] = 2 * earlier_equals.sum(axis=1) / len(cells) / n_exact[at]
        return found


class Evidence(NamedTuple):
    """For each cell, its rows in units of a typical distinct row, and how many of them are news."""

    rows: np.ndarray
    news: np.ndarray

    @classmethod
    def of(cls, cells: Cells, step: np.ndarray) -> "Evidence":
        """`step` is that of each column, in its standard deviations."""
        count, is_pile, m = cells.count, cells.spread == 0, len(cells)
        piles = np.sort(count[is_pile])
        unit = min(1.0, count.mean())
        # If all rows are repeated, many cells hold only one distinct row, or the lightest do.
        lightest = is_pile[count.argsort(kind="stable")[: m // 50 + MIN_ROWS]]
        if m >= FEW_DISTINCT and (4 * len(piles) >= m or 2 * lightest.sum() > len(lightest)):
            unit = max(unit, piles[len(piles) // 4])
        rows = count / unit
        # On a coarse lattice rows coincide by chance. Elsewhere a repeat is a copy.
        if step.all() and np.log(np.maximum(2 / step, 1) / 2).sum() < np.log(cells.n_rows):
            return cls(rows, rows)
        news = np.where(is_pile, np.minimum(rows, max(1, (FEW_DISTINCT / m) ** 2)), rows)
        return cls(rows, np.minimum(news, _HEAVIEST * np.sort(news)[9 * m // 10]))


def merge_copies(cells: Cells) -> Cells:
    """The cells with those of one mean merged, in an order that does not depend on the input's."""
    labels = number_distinct(cells.mean)
    return cells.merge(labels) if n_labels(labels) < len(cells) else cells.take(labels.argsort())


def number_distinct(points: np.ndarray) -> np.ndarray:
    """(m,): labels from 0 that equal points share."""
    keys = (points * np.sqrt(np.arange(2, 2 + points.shape[1]))).sum(axis=1)
    is_new = np.diff(keys[order := keys.argsort()]) != 0
    if not is_new.all():
        ordered = points.take(order, axis=0)
        is_new = (ordered[1:] != ordered[:-1]).any(axis=1)
    labels = np.zeros(len(points), np.int32)
    labels[order[1:]] = is_new.cumsum()
    return labels
