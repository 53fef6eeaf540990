"""Labelling all rows with a model that was made from their cells."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, as_floats, read_only
from dsmeans.clustering.columns import has_logs, transform
from dsmeans.clustering.gaps import has_gaps
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model.model import Model
from dsmeans.kernels.gaps import sum_seen
from dsmeans.kernels.threads import map_in_threads, shares

_BLOCK_VALUES = 1 << 19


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
    return _of_any_rows(model, rows, weights, step)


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


def _of_any_rows(model: Model, rows: Rows, weights: np.ndarray | None, step: int) -> Labelled:
    """Rows are summed by the values that they have: as clustered and, with logs, as given."""
    earlier = [model.totals, *([model.user_totals] if has_logs(model.columns) else [])]
    labels, ids = np.empty(len(rows), np.int32), np.append(model.ids, -1)

    def tally(starts: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        far, count = [], np.zeros(len(ids))
        sums = np.zeros((len(earlier), model.n_clusters, 3, rows.shape[1]))
        for start in starts:
            raw = as_floats(rows[at := slice(start, start + step)])
            clustered = read_only(transform(raw, model.columns))
            index, distance = model.search(clustered)
            clusters = np.where(np.isnan(distance), -1, model.prototype_clusters.take(index))
            labels[at], is_far = ids.take(clusters), distance > model.reach.take(index)
            far.append(start + np.flatnonzero(is_far))
            counts = np.ones(len(raw)) if weights is None else weights[at]
            count += np.bincount(clusters + 1, counts, len(ids))
            clusters[is_far] = -1
            for own, values, about in zip(sums, (clustered, raw), earlier, strict=False):
                own += sum_seen(values, counts, clusters, about.mean)
        return np.concatenate(far), count[1:], sums

    far, counts, sums = zip(*map_in_threads(tally, shares(range(0, len(rows), step))), strict=True)
    totals, *amounts = map(
        partial(_cells_of, np.sum(counts, axis=0)), np.sum(sums, axis=0), earlier
    )
    model = replace(model, totals=totals, amounts=amounts[0] if amounts else None)
    return Labelled(model, labels, np.concatenate(far))


def _cells_of(count: np.ndarray, sums: np.ndarray, about: Cells) -> Cells:
    n_seen = sums[:, 0]
    shift, square = (sums[:, power] / np.where(n_seen > 0, n_seen, 1) for power in (1, 2))
    cells = Cells(count, about.mean + shift, np.maximum(square - shift**2, 0))
    return _where_seen(n_seen, cells, about)


def _where_seen(n_seen: np.ndarray, cells: Cells, otherwise: Cells) -> Cells:
    return Cells(
        np.maximum(cells.count, np.finfo(np.float64).tiny),
        np.where(n_seen > 0, cells.mean, otherwise.mean),
        np.where(n_seen > 0, cells.variance, otherwise.variance),
    )
