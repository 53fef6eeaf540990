"""A few raw rows, to check clusters that cells alone cannot vouch for.

A cell knows each column's variance, but not how its columns go together. Where many of them do, it
is far wider toward its neighbours than it seems, and one cloud shows valleys between its cells.
Rows show the truth: they crowd at the borders of such a cluster, and thin out at a real one's.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dsmeans.clustering.cells import renumber
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import Model
from dsmeans.clustering.summary.reach import median
from dsmeans.kernels.links import nearest_others

# In fewer columns there are cells enough to trace a cloud.
MIN_COLUMNS = 32
_MAX_PROBES = 4096
_MIN_PROBES = 1000
_MIN_PROBES_IN_CLUSTER = 8
# A row's depth is its distance from the nearest border. The mean depth over its deviation is at
# most 1.32 if rows are densest at the border, and 1.45 or more for Gaussians 4 deviations apart.
_SHALLOW = 1.32
# Among shallow clusters, a few probes may put one this high by chance.
_DEEP = 2.5


class Probes:
    """Rows at even steps through all that were added, or through about the last `horizon`."""

    def __init__(self, n_columns: int, horizon: float = np.inf) -> None:
        self.is_needed, self._horizon = n_columns >= MIN_COLUMNS, horizon
        self._parts: list[np.ndarray] = []
        self._unread: Rows | None = None
        self._step, self._n_seen, self._n_held = 1, 0, 0

    @classmethod
    def of(cls, rows: Rows) -> "Probes":
        """The same as adding `rows`, but none is read until it is needed."""
        probes = cls(rows.shape[1])
        probes._unread = rows
        return probes

    def add(self, rows: Rows) -> None:
        if not self.is_needed or len(rows) <= -self._n_seen % self._step:
            self._n_seen += len(rows)
            return
        start = 0
        while start < len(rows):
            stop = min(len(rows), start + (_MAX_PROBES - self._n_held) * self._step)
            at = np.arange(start + -self._n_seen % self._step, stop, self._step)
            self._n_seen, start = self._n_seen + stop - start, stop
            if len(at):
                self._parts.append(rows[at])
                self._n_held += len(at)
            if self._n_held == _MAX_PROBES:
                self._halve()

    def rows(self) -> np.ndarray | None:
        if self._unread is not None:
            self.add(self._unread)
            self._unread = None
        return self.held()

    def held(self) -> np.ndarray | None:
        """The probes that have been read, if they are enough to judge by."""
        n = int(min(self._n_held, self._horizon / self._step))
        return np.concatenate(self._parts)[-n:] if n >= _MIN_PROBES else None

    def _halve(self) -> None:
        rows, self._n_held = np.concatenate(self._parts), _MAX_PROBES // 2
        if self._step * _MAX_PROBES < self._horizon:
            self._parts, self._step = [rows[::2].copy()], 2 * self._step
        else:
            self._parts = [rows[self._n_held :].copy()]


def confirm_clusters(model: Model, probes: Probes, fit: Callable[[np.ndarray], Model]) -> Model:
    """A first model, with any clusters that have no valleys grouped as a `fit` of the probes is."""
    if model.n_clusters < 3 or not probes.is_needed:
        return model
    clusters = model.scale.apply(model.totals)
    is_near = nearest_others(clusters.mean)[1] < clusters.spread
    if not is_near.any() or (rows := probes.rows()) is None:
        return model
    labels = model.prototype_clusters[model.router.nearest(rows)[0]]
    depth = _relative_depths(model.scale.points(rows), labels, clusters.mean, clusters.count)
    judged = depth[labels][is_near[labels] & ~np.isnan(depth[labels])]
    if not len(judged) or median(judged) > _SHALLOW:
        return model

    found, k = fit(rows), model.n_clusters
    regrouped = found.predict(model.totals.mean)
    groups = renumber(np.where(is_near & ~(depth > _DEEP), k + regrouped, np.arange(k)))
    by_size = np.bincount(groups, model.totals.count).argsort(kind="stable")[::-1].argsort()
    return replace(model.with_ids(by_size[groups]), next_id=len(by_size))


def _relative_depths(
    points: np.ndarray, labels: np.ndarray, centers: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """For each cluster, its points' mean depth over their deviation. NaN if they are too few."""
    k, own = len(centers), (np.arange(len(points)), labels)
    norms = np.einsum("ij,ij->i", centers, centers)
    squares = np.einsum("ij,ij->i", points, points)[:, None] - 2 * points @ centers.T + norms
    gaps = np.sqrt(np.maximum(norms[:, None] - 2 * centers @ centers.T + norms, 1e-300))
    # A row has drawn its own centre toward itself.
    fresh = squares[own] * (1 + 2 / np.maximum(sizes, _MIN_PROBES_IN_CLUSTER)[labels])
    squares[own] = np.inf
    depth = ((squares - fresh[:, None]) / (2 * gaps[labels])).min(axis=1)
    n = np.bincount(labels, minlength=k).astype(float)
    n[n < _MIN_PROBES_IN_CLUSTER] = np.nan
    mean = np.bincount(labels, depth, k) / n
    variance = np.bincount(labels, (depth - mean[labels]) ** 2, k) / (n - 1)
    return mean / np.sqrt(variance + 1e-12 * mean**2 + 1e-300)
