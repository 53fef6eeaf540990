"""Rows with gaps: labelled, and summed, by the values that they have."""

import numpy as np

from dsmeans.clustering.cells import Cells, plain, read_only
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.search import Flat
from dsmeans.kernels.gaps import nearest_by_seen


class BySeen(Flat):
    """The nearest of some cells, over the columns that a row has. For none, the distance is NaN."""

    def __init__(self, cells: Cells, scale: Scale) -> None:
        super().__init__(cells.mean, scale)
        scaled = scale.apply(cells)
        self._origin, self._unit = plain(scale.center), plain(scale.spread)
        self._points = scaled.mean.astype(np.float32)
        self._variances = scaled.variance.astype(np.float32)

    def search(self, rows: np.ndarray, index: np.ndarray, distance: np.ndarray) -> None:
        rows = read_only(rows.astype(np.float64, copy=False))
        nearest_by_seen(
            rows, self._origin, self._unit, self._points, self._variances, index, distance
        )
