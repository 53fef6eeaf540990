"""What repeated values do and do not say.

Whole numbers leave empty gaps that are no valleys, and a row that is listed twice is not fresh
evidence. Both are read from the cells in which all rows share a value.
"""

from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells

# So many evenly spaced values are steps of a measure. Fewer may be groups, like 0, 10 and 20.
MEASURE_LEVELS = 6
# Among fewer distinct rows than this, each may well be a group, and its repeats count for more.
_FEW_DISTINCT = 30
# A cell counts for at most this many times the rows of the cell at the ninth decile.
_HEAVIEST = 4.0


class Lattice(NamedTuple):
    step: np.ndarray  # (d,) the spacing of each column's values, or 0 if they have none
    levels: np.ndarray  # (d,) how many distinct values are seen
    ties: np.ndarray  # (d,) the chance that two cells share their value

    @classmethod
    def of(cls, cells: Cells) -> "Lattice":
        is_exact = cells.variance == 0
        n_exact = np.count_nonzero(is_exact, axis=0)
        values = np.sort(np.where(is_exact, cells.mean, np.nan), axis=0)[: n_exact.max()]
        gaps = np.diff(values, axis=0)
        is_gap = gaps > 0
        n_gaps = np.count_nonzero(is_gap, axis=0)
        least = gaps.min(axis=0, where=is_gap, initial=np.inf)
        is_even = 4 * np.count_nonzero(is_gap & (gaps < 1.01 * least), axis=0) >= n_gaps
        # A few stray rows, each a cell, show no lattice in a column whose other cells are narrow.
        is_shared = (gaps == 0).any(axis=0) | (n_exact == len(cells))
        step = np.where(is_even & is_shared & (n_gaps > 0), least, 0.0)
        is_whole = ~(values % 1 > 0).any(axis=0)
        are_groups = is_whole & (n_gaps > 1) & (n_gaps + 1 < MEASURE_LEVELS)
        at = np.arange(1, len(values))[:, None]
        earlier_equals = at - np.maximum.accumulate(np.where(gaps == 0, 0, at), axis=0)
        ties = 2 * earlier_equals.sum(axis=0) / len(cells) / np.maximum(n_exact, 1)
        return cls(np.where(are_groups, np.minimum(step, 1), step), n_gaps + 1, ties)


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
        if 4 * len(piles) >= m >= _FEW_DISTINCT:
            unit = max(unit, piles[len(piles) // 4])
        rows = count / unit
        # On a coarse lattice rows coincide by chance. Elsewhere a repeat is a copy.
        if step.all() and np.log(np.maximum(2 / step, 1) / 2).sum() < np.log(cells.n_rows):
            return cls(rows, rows)
        news = np.where(is_pile, np.minimum(rows, max(1, (_FEW_DISTINCT / m) ** 2)), rows)
        return cls(rows, np.minimum(news, _HEAVIEST * np.sort(news)[9 * m // 10]))


def merge_copies(cells: Cells) -> Cells:
    """The cells with those of one mean merged, in an order that does not depend on the input's."""
    keys = (cells.mean * np.sqrt(np.arange(2, 2 + cells.n_columns))).sum(axis=1)
    order = keys.argsort()
    if np.diff(keys[order]).all():
        return cells.take(order)
    ordered = cells.mean.take(order, axis=0)
    labels = np.empty(len(cells), np.int32)
    labels[order] = np.append(0, (ordered[1:] != ordered[:-1]).any(axis=1)).cumsum()
    return cells.merge(labels)
