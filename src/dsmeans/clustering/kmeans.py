"""Weighted K-Means over cells (Lloyd 1982), started by k-means++ (Arthur and Vassilvitskii 2007).

Everything here works in the units given.
"""

from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, read_only
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.search import Flat
from dsmeans.clustering.work import record_distances


class Clustering(NamedTuple):
    centers: np.ndarray  # (k, d)
    labels: np.ndarray  # (m,) each cell's centre
    groups: Cells  # the rows of each centre

    @property
    def sse(self) -> float:
        """The sum of squared distances from the rows to their centres."""
        return float(self.groups.count @ self.groups.spread)


def nearest(points: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance."""
    # The search is in float32, which is most precise near 0.
    some = centers[:: 1 + len(centers) // 8].copy()
    some.sort(axis=0)
    origin = some[len(some) // 2]
    record_distances(len(points) * len(centers))
    index, distance = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    flat = Flat(centers, Scale(origin, np.ones(len(origin))))
    flat.search(read_only(np.ascontiguousarray(points, np.float64)), index, distance)
    return index, distance


def kmeans(
    cells: Cells,
    k: int,
    rng: np.random.Generator,
    *,
    start: np.ndarray | None = None,
    max_iterations: int = 100,
) -> Clustering:
    """K-Means from the centres `start`, with k-means++ adding any that are missing."""
    return lloyd(cells, _seed(cells, k, rng, start), max_iterations)


def lloyd(cells: Cells, centers: np.ndarray, max_iterations: int = 100) -> Clustering:
    """Move centres to the mean of their cells until none moves. One without cells stays put."""
    labels = nearest(cells.mean, centers)[0]
    for remaining in reversed(range(max(1, max_iterations))):
        groups = cells.merge(labels, len(centers))
        all_held = np.count_nonzero(groups.count) == len(groups)
        centers = groups.mean if all_held else np.where(groups.count[:, None], groups.mean, centers)
        moved = nearest(cells.mean, centers)[0] if remaining else labels
        if moved.tobytes() == labels.tobytes():
            break
        labels = moved
    return Clustering(centers, labels, groups)


def _seed(cells: Cells, k: int, rng: np.random.Generator, start: np.ndarray | None) -> np.ndarray:
    def draw(weights: np.ndarray) -> np.ndarray:
        reached = np.cumsum(weights if weights.any() else cells.count)
        return cells.mean[np.searchsorted(reached, (1 - rng.random()) * reached[-1])]

    centers = [draw(cells.count)] if start is None or not len(start) else list(start[:k])
    if len(centers) < k:
        distance = nearest(cells.mean, np.array(centers))[1].astype(np.float64)
    while len(centers) < k:
        centers.append(draw(cells.count * distance))
        offsets = cells.mean - centers[-1]
        distance = np.minimum(distance, np.einsum("ij,ij->i", offsets, offsets))
        record_distances(len(cells))
    return np.array(centers, np.float64)
