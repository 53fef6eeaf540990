"""Finding the clusters of some cells: step 3 of DS-Means, and the borders of step 5.

X-Means cuts the cells into round parts. Those are cut further, and merged wherever no valley parts
them. Where the data is seen to be made of round Gaussians, X-Means has the last word.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.bridges import dissolve_bridges
from dsmeans.clustering.find_k.roundness import split_round_groups
from dsmeans.clustering.find_k.scores import Criterion
from dsmeans.clustering.find_k.twins import split_twins
from dsmeans.clustering.find_k.valleys import merge_by_valleys
from dsmeans.clustering.find_k.ward import MergeTree
from dsmeans.clustering.find_k.xmeans import xmeans
from dsmeans.clustering.frame.resolution import column_blur, without_repeats
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.model.prototypes import choose_prototypes

# X-Means looks for at least this many clusters. It must be able to pass a low cap, to tell so.
_SEARCH_CLUSTERS = 256
# X-Means is run again while its clusters are out of round by more than this, as a log.
_ROUND_ENOUGH = 0.12
_MAX_RESCALINGS = 3


class Grouping(NamedTuple):
    prototype_of_cell: np.ndarray  # -1 for a stray
    cluster_of_prototype: np.ndarray
    scale: Scale  # under which a row goes to its nearest prototype
    blur: np.ndarray  # for each column, the variance within which values are not told apart
    capped: bool = False


def estimate(
    cells: Cells,
    scale: Scale,
    criterion: Literal["valley", "bic", "aic"],
    max_clusters: int,
    rescale: bool,
) -> Grouping:
    """The clusters of `cells`. With `rescale`, a column's unit is its spread within clusters."""
    varying = cells.pooled().variance[0] > 0
    blur, spread = np.zeros(cells.n_columns), scale.spread.copy()
    if not varying.any():
        return Grouping(np.zeros(len(cells), np.int32), np.zeros(1, np.int64), scale, blur)
    cells = without_repeats(cells)
    if not varying.all():
        cells = Cells(cells.count, cells.mean[:, varying], cells.variance[:, varying])
    own = Scale(scale.center[varying], spread[varying])
    blur[varying] = column_blur(cells, own)
    if rescale:
        own = replace(own, spread=np.sqrt(own.spread**2 + blur[varying]))
    cells, scaled_blur = own.apply(cells), blur[varying] / own.spread**2

    by = "bic" if criterion == "valley" else criterion
    most = max(_SEARCH_CLUSTERS, max_clusters) + 1
    labels, rounded = _round_components(cells, scaled_blur, by, most, rescale)
    kept, on_border = np.ones(len(cells), bool), np.ones(len(cells), bool)
    if criterion == "valley":
        groups, on_border = merge_by_valleys(cells, labels, scaled_blur)
        if not (kept := groups >= 0).all():
            cells, rounded = cells.take(kept), rounded.take(kept)
        labels = dissolve_bridges(rounded, split_round_groups(rounded, groups[kept], labels[kept]))
        whole, labels = labels, split_twins(rounded, labels)
        on_border[kept] |= np.bincount(whole, whole != labels)[whole] > 0

    capped = labels.max() >= max_clusters
    if capped:
        labels = renumber(MergeTree.of(cells.merge(labels)).cut(max_clusters))[labels]
    within = (
        _spread_within(cells.merge(labels), scaled_blur) if rescale else np.ones(cells.n_columns)
    )
    spread[varying] = own.spread * within
    prototype_of_cell = np.full(len(kept), -1)
    prototype_of_cell[kept], clusters = choose_prototypes(
        _divided(cells, within), labels, on_border[kept]
    )
    return Grouping(prototype_of_cell, clusters, Scale(scale.center, spread), blur, bool(capped))


def _round_components(
    cells: Cells, blur: np.ndarray, criterion: Criterion, max_clusters: int, rescale: bool
) -> tuple[np.ndarray, Cells]:
    """X-Means' labels, and the cells scaled so that its clusters are round.

    A column's spread over all rows depends on how the clusters lie, so dividing by it stretches
    round clusters.
    """
    # Twice the blur, so that BIC sees no gain in parting neighbouring whole numbers.
    cells = replace(cells, variance=cells.variance + 2 * blur)
    labels = None
    for _ in range(1 + _MAX_RESCALINGS):
        _, labels, groups = xmeans(
            cells, criterion=criterion, max_clusters=max_clusters, start=labels
        )
        if not rescale:
            break
        within = _spread_within(groups, 0.0)
        cells = _divided(cells, within)
        if np.log(within).std() < _ROUND_ENOUGH / 2:
            break
    assert labels is not None
    return labels, cells


def _spread_within(groups: Cells, blur: np.ndarray | float) -> np.ndarray:
    variance = groups.count @ groups.variance / groups.n_rows + blur
    mean = variance.sum() / len(variance)
    return np.sqrt(variance + 1e-6 * mean) if mean else np.ones_like(variance)


def _divided(cells: Cells, spread: np.ndarray) -> Cells:
    return Scale(0 * spread, spread).apply(cells)
