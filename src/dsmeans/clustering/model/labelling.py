"""Labelling all rows with a model that was made from their cells."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, read_only
from dsmeans.clustering.columns import has_logs, transform_lazily
from dsmeans.clustering.gaps import has_gaps
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model.model import Model
from dsmeans.kernels.gaps import sum_seen

_BLOCK_VALUES = 1 << 21


class Labelled(NamedTuple):
    model: Model  # with each cluster's size, centre and spread taken from the rows that it labels
    labels: np.ndarray
    far: np.ndarray  # positions of the rows beyond reach, those that are infinite among them


def label_all(model: Model, rows: Rows, weights: np.ndarray | None) -> Labelled:
    """Raw rows beyond reach count toward a cluster's size, but do not move or widen it."""
    step = 1 + _BLOCK_VALUES // rows.shape[1]
    if not has_logs(model.columns) and not has_gaps(rows[:256]):
        index, cells, far = model.router.absorb(rows, weights, model.reach)
        if not any(has_gaps(rows[far[at : at + step]]) for at in range(0, len(far), step)):
            return _of_plain_rows(model, index, cells, far, weights)
    totals, labels, beyond = Totals(model), np.empty(len(rows), np.int32), [np.empty(0, np.intp)]
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        labels[at], is_far = totals.add(rows[at], None if weights is None else weights[at])
        beyond.append(start + np.flatnonzero(is_far))
    return Labelled(totals.model(), labels, np.concatenate(beyond))


def _of_plain_rows(
    model: Model, index: np.ndarray, cells: Cells, far: np.ndarray, weights: np.ndarray | None
) -> Labelled:
    """Without gaps or logs, the search has made the sums on its way."""
    near = cells.merge(model.prototype_clusters, model.n_clusters)
    far_clusters = model.prototype_clusters[index[far]]
    far_rows = np.bincount(far_clusters, None if weights is None else weights[far], len(near))
    totals = _where_seen(
        near.count[:, None], replace(near, count=near.count + far_rows), model.totals
    )
    return Labelled(replace(model, totals=totals), model.ids_of(index), far)


class Totals:
    """Each cluster's rows so far, by the values that they have: as clustered, and as given."""

    def __init__(self, model: Model) -> None:
        self._model, self._count = model, np.zeros(model.n_clusters)
        self._earlier = [model.totals, *([model.user_totals] if has_logs(model.columns) else [])]
        self._sums = np.zeros((len(self._earlier), model.n_clusters, 3, len(model.columns)))

    def add(self, rows: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each raw row's id, and whether it lies beyond reach."""
        model, clustered = self._model, transform_lazily(rows, self._model.columns)[:]
        index, distance = model.search(clustered)
        is_empty, is_far = np.isnan(distance), distance > model.reach.take(index)
        clusters = np.where(is_empty, -1, model.prototype_clusters.take(index))
        self._count += np.bincount(clusters + 1, weights, model.n_clusters + 1)[1:]
        near, counts = np.where(is_far, -1, clusters), np.empty(0) if weights is None else weights
        for sums, earlier, values in zip(
            self._sums, self._earlier, (clustered, rows), strict=False
        ):
            values = read_only(np.ascontiguousarray(values, np.float64))
            sums += sum_seen(values, counts, near, earlier.mean)
        return np.append(model.ids, -1).take(clusters), is_far

    def model(self) -> Model:
        found = []
        for sums, earlier in zip(self._sums, self._earlier, strict=True):
            n_seen = sums[:, 0]
            shift, square = (sums[:, power] / np.where(n_seen > 0, n_seen, 1) for power in (1, 2))
            cells = Cells(self._count, earlier.mean + shift, np.maximum(square - shift**2, 0))
            found.append(_where_seen(n_seen, cells, earlier))
        return replace(self._model, totals=found[0], amounts=found[1] if found[1:] else None)


def _where_seen(n_seen: np.ndarray, cells: Cells, otherwise: Cells) -> Cells:
    return Cells(
        np.maximum(cells.count, np.finfo(np.float64).tiny),
        np.where(n_seen > 0, cells.mean, otherwise.mean),
        np.where(n_seen > 0, cells.variance, otherwise.variance),
    )
