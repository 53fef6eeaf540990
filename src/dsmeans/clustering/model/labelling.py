"""Labelling all rows with a model that was made from their cells, and mending it by the count."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model.model import Model

# In many columns, cells that mix several clusters can pass for one more. Its rows then go back
# where they belong, and leave it less than this share of what its cells held.
_PHANTOM_SHARE = 0.4
# With fewer rows in a sample, a rare cluster could fall that short by chance.
_MIN_SAMPLED_ROWS = 20


class Census(NamedTuple):
    model: Model  # with each cluster's size, centre and spread taken from the rows that it labels
    labels: np.ndarray
    far: np.ndarray  # positions of the rows beyond reach, those that are not finite among them


def take_census(model: Model, rows: Rows, weights: np.ndarray | None) -> Census:
    """Count the rows of each cluster, and leave out any that the rows disown."""
    census, expected = _count(model, rows, weights), model.totals.count
    shares = census.model.totals.count / census.model.totals.n_rows
    is_real = (shares >= _PHANTOM_SHARE * expected / model.totals.n_rows) | (
        expected < _MIN_SAMPLED_ROWS
    )
    return census if is_real.all() else _count(_only(model, is_real), rows, weights)


def _count(model: Model, rows: Rows, weights: np.ndarray | None) -> Census:
    index, cells, far = model.router.absorb(rows, weights, model.reach)
    near = cells.merge(model.prototype_clusters, model.n_clusters)
    far_clusters = model.prototype_clusters[index[far]]
    far_rows = np.bincount(far_clusters, None if weights is None else weights[far], len(near))
    seen = near.count[:, None] > 0
    totals = Cells(
        np.maximum(near.count + far_rows, np.finfo(np.float64).tiny),
        np.where(seen, near.mean, model.totals.mean),
        np.where(seen, near.variance, model.totals.variance),
    )
    return Census(replace(model, totals=totals), model.ids_of(index), far)


def _only(model: Model, is_kept: np.ndarray) -> Model:
    """A first model with only some of its clusters, numbered from 0 again."""
    kept, n = is_kept[model.prototype_clusters], int(is_kept.sum())
    return replace(
        model,
        ids=np.arange(n),
        totals=model.totals.take(is_kept),
        prototypes=model.prototypes.take(kept),
        prototype_ids=renumber(model.prototype_ids[kept]).astype(np.int64),
        units=model.units[kept],
        next_id=n,
    )
