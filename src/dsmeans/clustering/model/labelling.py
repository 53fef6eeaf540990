"""Labelling all rows with a model that was made from their cells."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model.model import Model


class Labelled(NamedTuple):
    model: Model  # with each cluster's size, centre and spread taken from the rows that it labels
    labels: np.ndarray
    far: np.ndarray  # positions of the rows beyond reach, those that are not finite among them


def label_all(model: Model, rows: Rows, weights: np.ndarray | None) -> Labelled:
    """Rows beyond reach count toward a cluster's size, but do not move or widen it."""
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
    return Labelled(replace(model, totals=totals), model.ids_of(index), far)
