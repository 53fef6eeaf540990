"""Which cluster each cell belongs to."""

from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.model import Model
from dsmeans.clustering.partition import compress

# A browser draws this many dots at once, and more would only cover each other.
MAX_CELLS = 3000


class Members(NamedTuple):
    """Cells in transformed units. Every cluster has at least one that is not far."""

    cells: Cells
    clusters: np.ndarray  # for each cell, the position of its nearest cluster in `model.ids`
    far: np.ndarray  # whether it lies beyond the reach of that cluster

    def near(self) -> "Members":
        return Members(self.cells.take(~self.far), self.clusters[~self.far], self.far[~self.far])


def members_of(model: Model, cells: Cells | None, most: int = MAX_CELLS) -> Members:
    """A cluster's prototypes stand in where it has no cells."""
    cells = Cells.empty(len(model.columns)) if cells is None else cells.take(cells.count > 0)
    cells = compress(completed(cells, model.prototypes), most, model.scale)
    nearest, distance = model.router.nearest(cells.mean)
    clusters, far = model.prototype_clusters[nearest], distance > model.reach[nearest]
    unseen = ~np.isin(model.prototype_clusters, clusters[~far])
    return Members(
        Cells.concatenate([cells, model.prototypes.take(unseen)]),
        np.append(clusters, model.prototype_clusters[unseen]),
        np.append(far, np.zeros(unseen.sum(), bool)),
    )
