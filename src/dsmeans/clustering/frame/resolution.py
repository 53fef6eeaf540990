"""What repeated values do and do not say.

Whole numbers and other repeated values leave empty gaps that are no valleys, and a repeated row is
not fresh evidence. Both are read from the cells in which all rows share a value.
"""

from dataclasses import replace

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale, repeated_columns

# So many evenly spaced values are steps of a measure, and fewer are groups, like 0, 10 and 20.
_LATTICE_LEVELS = 6
# A value that a share s of the rows holds is blurred by this many times s, in spreads of its
# column. Evenly spaced values of equal weight then lie five deviations apart, and stay distinct.
_TIE_BLUR = 0.7
# Tables of counts have fine structure at every scale, so each column resolves no more than it
# takes for all of them together to tell this many clusters apart.
_DISTINCT = 256
# Rows for each value, at which a column is halfway to being taken for such a count.
_MANY_REPEATS = 50
# However few the distinct rows, they keep this much evidence between them.
_MIN_EVIDENCE_ROWS = 300


def column_blur(cells: Cells, scale: Scale) -> np.ndarray:
    """(d,): for each column, the variance within which its values are not told apart."""
    exact = cells.variance == 0
    n, finest = cells.n_rows, _DISTINCT ** (-1 / cells.n_columns)
    blur = np.zeros(cells.n_columns)
    for j in np.flatnonzero(repeated_columns(cells)):
        levels, level = np.unique(cells.mean[exact[:, j], j], return_inverse=True)
        rows, step = np.bincount(level, cells.count[exact[:, j]]), _step(levels)
        share = rows @ np.maximum(rows - 1, 0) / n**2
        if step:
            share = max(share, finest * n / (n + _MANY_REPEATS * len(levels)))
        blur[j] = step**2 / 6 + (_TIE_BLUR * share * scale.spread[j]) ** 2
    return blur


def _step(levels: np.ndarray) -> float:
    """The spacing of the lattice on which some distinct values lie, or 0."""
    gaps = np.diff(levels)
    if len(levels) >= _LATTICE_LEVELS:
        least = gaps.min()
        if np.count_nonzero(gaps < 1.01 * least) >= max(_LATTICE_LEVELS - 1, len(gaps) / 4):
            return float(least)
    return float(levels.any() and (levels == np.rint(levels)).all())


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


def without_repeats(cells: Cells) -> Cells:
    """The cells with counts in units of a typical distinct row, so that weights add no evidence."""
    single = cells.count[cells.spread == 0]
    unit = min(1.0, cells.count.mean())
    if len(single) >= len(cells) / 4:
        typical = np.partition(single, len(single) // 4)[len(single) // 4]
        unit = max(unit, min(typical, cells.n_rows / _MIN_EVIDENCE_ROWS))
    return cells if unit == 1 else replace(cells, count=cells.count / unit)
