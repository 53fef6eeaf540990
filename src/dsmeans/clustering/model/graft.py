"""One model from clusters of two."""

from dataclasses import replace

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.tree import Tree
from dsmeans.clustering.model.model import Model
from dsmeans.clustering.model.outline import Outline
from dsmeans.clustering.summary.reach import fresh_spread


def graft(stock: Model, kept: list[int], other: Model | None) -> Model:
    """The `kept` clusters of `stock`, and all of `other` under unused ids, in the first's scale."""
    totals, prototypes, units = stock.totals, stock.prototypes, stock.units
    ids, prototype_ids = stock.ids, stock.prototype_ids
    parts, home = stock.outline.parts, stock.outline.prototype
    if other is not None:
        home = np.append(home, len(prototypes) + other.outline.prototype)
        parts = Cells.concatenate([parts, other.outline.parts])
        totals = Cells.concatenate([totals, other.totals])
        prototypes = Cells.concatenate([prototypes, other.prototypes])
        units = np.append(units, fresh_spread(stock.scale.apply(other.prototypes)) + stock.floor)
        ids = np.append(ids, stock.next_id + other.ids)
        prototype_ids = np.append(prototype_ids, stock.next_id + other.prototype_ids)

    is_chosen = np.isin(ids, kept) | (ids >= stock.next_id)
    ids, totals = ids[is_chosen], totals.take(is_chosen)
    stays = np.isin(prototype_ids, ids)
    parts, home = parts.take(stays[home]), home[stays[home]]
    leaf = np.searchsorted(ids, prototype_ids[home])
    tree = Tree.completed(stock.scale.apply(totals))
    return replace(
        stock,
        ids=ids,
        totals=totals,
        prototypes=prototypes.take(stays),
        prototype_ids=prototype_ids[stays],
        units=units[stays],
        next_id=stock.next_id + (other.next_id if other else 0),
        outline=Outline(parts, (stays.cumsum() - 1)[home], leaf, tree),
        events=(),
        alternatives=[],
        amounts=None,
    )
