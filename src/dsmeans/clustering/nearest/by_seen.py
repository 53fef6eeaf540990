"""Distances from rows with gaps, by the values that they have."""

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.search import Flat
from dsmeans.kernels.gaps import nearest_by_seen, squares_by_seen
from dsmeans.kernels.labels import sort_by_label


class BySeen(Flat):
    """The nearest centre over the columns that a row has. For none, the distance is NaN."""

    def __init__(
        self,
        centers: np.ndarray,
        scale: Scale,
        variances: np.ndarray | None = None,
        n_among: int | None = None,
    ) -> None:
        """A gap adds the centre's scaled variance, if given, to the distance.

        With `n_among`, each few rows look among only so many centres, the next in turn.
        """
        super().__init__(centers, scale)
        self._variances = np.empty((0, 0)) if variances is None else variances
        self.distances_per_row = min(n_among or len(centers), len(centers))

    def search_among(
        self, among: np.ndarray, rows: np.ndarray, index: np.ndarray, distance: np.ndarray
    ) -> None:
        (origin, factor, points), n = self.targets[1:4], self.distances_per_row
        nearest_by_seen(rows, among, origin, factor, points, self._variances, n, index, distance)


class ToEach(Flat):
    """The distance to the nearest cell of each group. A gap adds the same to all of them."""

    def __init__(self, cells: Cells, groups: np.ndarray, scale: Scale) -> None:
        order, self._spans = sort_by_label(groups.astype(np.int32), n_labels(groups))
        super().__init__(cells.mean[order], scale)
        self._variance = (cells.count @ scale.apply(cells).variance / cells.n_rows).astype("f4")

    def squares(self, rows: np.ndarray) -> np.ndarray:
        """(groups, n or a few more) float32."""
        origin, factor, points = self.targets[1:4]
        return squares_by_seen(rows, origin, factor, points, self._variance, self._spans)
