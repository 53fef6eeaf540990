"""Cutting cells into compact parts, and so making fewer cells of many."""

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels, plain
from dsmeans.clustering.frame.scale import Scale, with_tails_tamed
from dsmeans.clustering.sampling import median, spread_evenly
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.bisect import bisect
from dsmeans.kernels.labels import sort_by_label

# Up to so many columns, parts can trace the shape of a cluster.
FEW_COLUMNS = 4
# Every cell weighs at least this share of the average one when cuts are chosen. By rows alone, a
# rare cluster would be folded into its neighbour to spare one more cut of a large one.
_RARE_WEIGHT = 0.1
# Parts need to be compact, not optimal.
_ITERATIONS = 2
# Parts are coarse if they average so many rows, and keep this share of a usual row's squares.
_CROWDED_ROWS, _COARSE = 4, 0.1


def split(
    cells: Cells,
    max_parts: int,
    *,
    start: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    min_rows: float = 0,
    iterations: int = _ITERATIONS,
) -> np.ndarray:
    """Each cell's part, by repeated 2-means in the units given, going on from `start`."""
    start = np.zeros(len(cells), np.int32) if start is None else plain(start, np.int32)
    order, runs = sort_by_label(start, n_labels(start) or 1)
    labels, calls = bisect(
        cells.mean,
        cells.count if weights is None else weights,
        cells.count,
        cells.spread if min_rows else cells.count,  # only a floor needs the spreads
        order,
        runs,
        max(min(int(max_parts), len(cells)), len(runs) - 1),
        float(min_rows),
        iterations,
    )
    record_distances(calls)
    return labels


def partition(cells: Cells, max_parts: int, scale: Scale, *, min_rows: float = 0) -> np.ndarray:
    """Each cell's part, 0 and up. Far cells get parts of their own, however few their rows.

    No other cut leaves fewer than `min_rows` rows on one side.
    """
    if not len(cells):
        return np.zeros(0, np.int32)
    scaled = scale.apply(cells) if min_rows else with_tails_tamed(scale.apply(cells))
    weights = rare_weights(cells)
    labels = split(scaled, max_parts, weights=weights, min_rows=min_rows)
    if min_rows or (discount := _discount_of_tails(scaled, labels)) is None:
        return labels
    return split(scaled, max_parts, weights=weights * discount)


def _discount_of_tails(scaled: Cells, labels: np.ndarray) -> np.ndarray | None:
    """Less weight for far cells, if lone rows took most parts and left the others coarse.

    Heavy tails in many columns do that, and one cell for a whole cluster shows no valley.
    """
    rows = np.bincount(labels, scaled.count)
    if 2 * np.count_nonzero(rows < 2) <= len(rows) or rows.mean() < _CROWDED_ROWS:
        return None
    squares = ((scaled.mean - median(scaled.mean)) ** 2).sum(axis=1)
    spread = scaled.merge(labels).spread
    within = median(spread[spread_evenly(rows, 100)])
    if not 0 < _COARSE * (usual := median(squares)) < within:
        return None
    is_group = (rows >= 2) & (spread < within)  # It may be a rare cluster, and keeps its weight.
    return np.where(is_group[labels], 1, (usual / np.maximum(squares, usual)) ** 4 + 1e-9)


def rare_weights(cells: Cells) -> np.ndarray:
    return cells.count + _RARE_WEIGHT * cells.n_rows / len(cells)


def compress(cells: Cells, max_cells: int, scale: Scale | None = None) -> Cells:
    """The same rows in at most `max_cells` cells."""
    if len(cells) <= max_cells:
        return cells
    return cells.merge(partition(cells, max_cells, scale or Scale.of(cells)))
