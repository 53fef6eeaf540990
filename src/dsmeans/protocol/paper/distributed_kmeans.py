"""Step 2, second part: distributed K-Means (paper §3.3 and §4.2, thesis Algorithm 3).

In an iteration a site maps its cells to the nearest centroids and reports their means. Its new
centroids are the count-weighted average of its own means and those of QU neighbours. It stops
when neither its means nor theirs have changed for τ iterations, and goes on answering.
"""

import math
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.work import record_distances
from dsmeans.protocol.paper.options import PaperOptions

# The papers' δ is a distance in a space of side 100, where a column's deviation is 100/√12.
# Scaled columns are stretched to that, so that the same δ suits data in any unit.
_PAPER_SPREAD = 100 / math.sqrt(12)
# The papers' rule need not ever be met: means can swing between neighbours with unlike rows.
MAX_ITERATIONS = 200


class Means(NamedTuple):
    """One site's own rows, by centroid."""

    counts: np.ndarray  # (k,)
    sums: np.ndarray  # (k, d): count × mean
    changed: bool


class DistributedKMeans:
    def __init__(self, cells: Cells, start: np.ndarray, options: PaperOptions, *, rescale: bool):
        self.centroids = np.array(start)
        self._cells, self._options = cells, options
        self._scale = _common_scale(cells, start, rescale)
        self._points = self._scale.points(cells.mean)
        self._weighted = (cells.count[:, None] * cells.mean).ravel()
        # The rows behind each centroid, in the last iteration that gave it any.
        self._weights = np.zeros(len(start))
        self._iterations = self._quiet = 0
        self._local = np.array(start)
        self.means: Means = self._assign()._replace(changed=True)

    @property
    def is_finished(self) -> bool:
        return self._quiet >= self._options.tau or self._iterations >= MAX_ITERATIONS

    def iterate(self, neighbours: list[Means]) -> None:
        """Average this site's means with those that its neighbours reported, and map again."""
        counts, sums, changed = self.means
        for other in neighbours:
            counts, sums, changed = (
                counts + other.counts,
                sums + other.sums,
                changed | other.changed,
            )
        held = counts > 0
        np.divide(sums, counts[:, None], out=self.centroids, where=held[:, None])
        np.copyto(self._weights, counts, where=held)
        self._quiet = 0 if changed else self._quiet + 1
        self._iterations += 1
        self.means = self._assign()

    def result(self) -> Cells:
        """The centroids that hold rows, each with the variance of this site's own rows about it.

        Where the site has no rows, the variance is that of all its rows about their centroids.
        """
        cells, labels = self._cells, self._labels
        squares = cells.count[:, None] * (
            cells.variance + (cells.mean - self.centroids[labels]) ** 2
        )
        variance = np.tile(squares.sum(axis=0) / max(cells.n_rows, 1), (len(self.centroids), 1))
        own = self.means.counts[:, None]
        np.divide(self._sum_by_label(squares.ravel()), own, out=variance, where=own > 0)
        return Cells(self._weights, self.centroids, variance).take(self._weights > 0)

    def _assign(self) -> Means:
        """Map each cell to its nearest centroid. A centroid with no cells has not changed."""
        k, d = self.centroids.shape
        self._labels = nearest(self._points, self._scale.points(self.centroids))[0]
        self._places = (self._labels[:, None] * d + np.arange(d)).ravel()
        counts = np.bincount(self._labels, self._cells.count, k)
        sums = self._sum_by_label(self._weighted)
        local = np.divide(sums, counts[:, None], out=self._local.copy(), where=counts[:, None] > 0)
        moves = (local - self._local) / self._scale.spread
        record_distances(k)
        change = np.sqrt(np.einsum("ij,ij->i", moves, moves)).sum() / k
        self._local = local
        return Means(counts, sums, bool(change > self._options.delta))

    def _sum_by_label(self, values: np.ndarray) -> np.ndarray:
        """Flat (m, d) values summed to (k, d)."""
        return np.bincount(self._places, values, self.centroids.size).reshape(self.centroids.shape)


def _common_scale(cells: Cells, start: np.ndarray, rescale: bool) -> Scale:
    """Nearly the same at all sites, which is enough: means travel in the user's units."""
    if not rescale:
        return Scale(start[0], np.ones(cells.n_columns))
    scale = Scale.of(Cells.concatenate([Cells.from_rows(start), cells]))
    return Scale(scale.center, scale.spread / _PAPER_SPREAD)
