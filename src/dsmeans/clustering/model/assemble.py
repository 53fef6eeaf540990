"""A first model from grouped cells: ids by size, prototypes, and the scale of outlier scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import Column, unnamed_columns
from dsmeans.clustering.find_k.estimate import Grouping
from dsmeans.clustering.model import outliers
from dsmeans.clustering.model.model import Model
from dsmeans.clustering.summary.reach import fresh_spread


def assemble(cells: Cells, grouping: Grouping, columns: Sequence[Column] | None) -> Model:
    scale, kept = grouping.scale, grouping.prototype_of_cell >= 0
    strays, cells = cells.take(~kept), cells.take(kept)
    home = grouping.prototype_of_cell[kept]
    prototypes = cells.merge(home)

    # The largest cluster gets id 0, and prototypes go in the order of their ids.
    sizes = np.bincount(grouping.cluster_of_prototype, prototypes.count)
    lead = prototypes.merge(grouping.cluster_of_prototype).mean.sum(axis=1)  # to break ties
    ids = np.argsort(np.lexsort((lead, -sizes)))[grouping.cluster_of_prototype]
    order = np.argsort(ids, kind="stable")
    prototypes, ids, home = prototypes.take(order), ids[order], np.argsort(order)[home]

    scaled, scaled_prototypes = scale.apply(cells), scale.apply(prototypes)
    units = fresh_spread(scaled_prototypes)
    seen = np.maximum(scaled_prototypes.spread, units * (1 - 2 / (prototypes.count + 2)))
    floor = (grouping.blur / scale.spread**2).sum() + 1e-12
    offsets = replace(scaled, mean=scaled.mean - scaled_prototypes.mean[home])
    model = Model(
        columns=unnamed_columns(cells.n_columns) if columns is None else tuple(columns),
        scale=scale,
        ids=np.arange(len(sizes)),
        totals=prototypes.merge(ids),
        prototypes=prototypes,
        prototype_ids=ids,
        units=units + floor,
        knots=outliers.calibrate(offsets, (seen + floor)[home]),
        next_id=len(sizes),
    )
    if len(strays):
        # Strays count toward the size of the nearest cluster, but do not move its centre.
        extra = np.bincount(model.claim(strays)[0], strays.count, len(sizes))
        model = replace(model, totals=replace(model.totals, count=model.totals.count + extra))
    return model
