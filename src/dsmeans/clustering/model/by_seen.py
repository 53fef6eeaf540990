"""Rows with gaps: labelled, and summed, by the values that they have."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.search import Flat
from dsmeans.kernels.gaps import nearest_by_seen


class BySeen(Flat):
    """The nearest of some cells, over the columns that a row has. For none, the distance is NaN."""

    def __init__(self, cells: Cells, scale: Scale) -> None:
        super().__init__(cells.mean, scale)
        self._variances = scale.apply(cells).variance.astype(np.float32)

    def search_among(
        self, among: np.ndarray, rows: np.ndarray, index: np.ndarray, distance: np.ndarray
    ) -> None:
        _, origin, factor, points, *_ = self.targets
        nearest_by_seen(rows, among, origin, factor, points, self._variances, index, distance)
