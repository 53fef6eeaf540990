"""The fields of a model, from its outline: prototypes, ids by size, and the scale of scores."""

from dataclasses import replace
from typing import Any

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.model import outliers
from dsmeans.clustering.model.outline import Outline
from dsmeans.clustering.model.prototypes import choose_prototypes
from dsmeans.clustering.summary.reach import fresh_spread


def assemble(
    outline: Outline,
    n_clusters: int,
    scale: Scale,
    floor: float,
    doubt: np.ndarray | float = 0,
    actual: Cells | None = None,
) -> dict[str, Any]:
    """Cut the tree at `n_clusters`. No prototype's unit is under `floor`.

    Totals are taken from the `actual` parts, if those of the outline were altered.
    """
    parts, scaled = outline.parts, scale.apply(outline.parts)
    labels = outline.tree.cut(n_clusters)[outline.leaf]
    home, clusters = choose_prototypes(scaled, labels, outline.leaf, outline.prototype, doubt)
    totals = (parts if actual is None else actual).merge(clusters[home])
    leaf = _leaves(outline, labels, clusters, home)

    # The largest cluster gets id 0, and prototypes go in the order of their ids.
    by_size = np.lexsort((totals.mean.sum(axis=1), -totals.count))
    ids = by_size.argsort()[clusters]
    order = ids.argsort(kind="stable")
    home = order.argsort()[home]
    prototypes = parts.merge(home)

    scaled_prototypes = scale.apply(prototypes)
    units = fresh_spread(scaled_prototypes)
    seen = np.maximum(scaled_prototypes.spread, units * (1 - 2 / (prototypes.count + 2)))
    offsets = replace(scaled, mean=scaled.mean - scaled_prototypes.mean[home])
    return {
        "scale": scale,
        "ids": np.arange(len(totals)),
        "totals": totals.take(by_size),
        "prototypes": prototypes,
        "prototype_ids": ids[order],
        "units": units + floor,
        "knots": outliers.calibrate(offsets, (seen + floor)[home]),
        "next_id": len(totals),
        "outline": replace(outline, prototype=home, leaf=leaf).thinned(scale),
    }


def _leaves(
    outline: Outline, labels: np.ndarray, clusters: np.ndarray, home: np.ndarray
) -> np.ndarray:
    """Each part's leaf. One that the borders gave to another cluster joins a leaf there."""
    stayed = clusters[home] == labels
    of_cluster = np.zeros(labels.max() + 1, np.int32)
    of_cluster[labels] = outline.leaf
    of_prototype = of_cluster[clusters]
    of_prototype[home[stayed]] = outline.leaf[stayed]
    return np.where(stayed, outline.leaf, of_prototype[home])
