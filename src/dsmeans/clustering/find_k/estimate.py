"""Finding the clusters of some cells: step 3 of DS-Means.

1. X-Means finds round clusters, in the columns that the frame uses.          `space.py`
2. Those are cut into many small pieces.                                      `pieces.py`
3. Neighbours merge while a fitted rule gives better than even odds.          `merging.py`
4. The doubtful merges, and those that would follow, make a tree.             `tree.py`
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels, renumber
from dsmeans.clustering.find_k.merging import SCRAP, Merged, merge_pieces
from dsmeans.clustering.find_k.pieces import Pieces
from dsmeans.clustering.find_k.rule import fitted_rule
from dsmeans.clustering.find_k.space import Space, round_clusters
from dsmeans.clustering.find_k.tree import Tree, connected, runners_up
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.resolution import MEASURE_LEVELS, Evidence, number_distinct
from dsmeans.clustering.frame.scale import with_tails_tamed

# X-Means looks for at least this many clusters. It must be able to pass a low cap, to tell so.
_SEARCH_CLUSTERS = 256
# A merge stays in the tree if its chance of being wrong, times the rows that it moved, is at least
# this share of an average cluster.
_WORTH_KEEPING = 0.04


class Found(NamedTuple):
    leaf: np.ndarray  # (m,) each cell's leaf of the tree, or -1 for a stray
    tree: Tree
    n_clusters: int  # where to cut the tree
    doubt: np.ndarray  # (m,) the share of the cells beside each that are in another leaf
    alternatives: tuple[tuple[int, float], ...] = ()


def estimate(
    cells: Cells,
    frame: Frame,
    criterion: Literal["valley", "bic", "aic"],
    max_clusters: int,
) -> Found:
    """Cells that differ only in columns that are not used count as one."""
    own = np.arange(len(cells)) if frame.used.all() else number_distinct(cells.mean[:, frame.used])
    if n_labels(own) == len(cells):
        return _estimate(cells, frame, criterion, max_clusters)
    found = _estimate(cells.merge(own), frame, criterion, max_clusters)
    return found._replace(leaf=found.leaf[own], doubt=found.doubt[own])


def _estimate(
    cells: Cells, frame: Frame, criterion: Literal["valley", "bic", "aic"], max_clusters: int
) -> Found:
    if len(cells) == 1:
        return as_found(cells, np.zeros(len(cells), np.int32))
    if criterion == "valley":
        pieces = pieces_of(cells, frame, max_clusters)
        merged = merge_pieces(pieces, fitted_rule().judge(pieces))
        return _as_tree(pieces, merged, frame.scale.apply(cells).in_columns(frame.used))
    space = space_of(cells, frame)[0]
    space = space._replace(blur=space.blur * (frame.levels >= MEASURE_LEVELS)[frame.used])
    most = max(_SEARCH_CLUSTERS, max_clusters) + 1
    labels, space = round_clusters(space, criterion, most, frame.per_column)
    return as_found(space.cells, labels)


def as_found(scaled: Cells, labels: np.ndarray) -> Found:
    """A given clustering, with straight borders."""
    return Found(
        labels, Tree.completed(scaled.merge(labels)), n_labels(labels), np.ones(len(labels))
    )


def space_of(cells: Cells, frame: Frame) -> tuple[Space, np.ndarray]:
    """The scaled cells, counted by their evidence, and each one's rows."""
    scaled, step = frame.scale.apply(cells).in_columns(frame.used), frame.step[frame.used]
    rows, news = Evidence.of(cells, step)
    return Space(replace(scaled, count=news), frame.blur[frame.used]), rows


def pieces_of(cells: Cells, frame: Frame, max_clusters: int = _SEARCH_CLUSTERS) -> Pieces:
    space, rows = space_of(cells, frame)
    most = max(_SEARCH_CLUSTERS, max_clusters) + 1
    space = space._replace(cells=with_tails_tamed(space.cells))
    labels, rounded = round_clusters(space.projected(), "bic", most, frame.per_column)
    return Pieces.of(rounded, space.thinned(), rows, labels)


def _as_tree(pieces: Pieces, merged: Merged, scaled: Cells) -> Found:
    within, beyond, is_held = merged.within, merged.beyond, merged.cluster >= 0
    k = len(np.unique(merged.cluster[is_held]))
    at_stake = (1 - within.chances) * within.rows * is_held[within.pairs[:, 0]]
    is_doubtful = at_stake > _WORTH_KEEPING * (average := pieces.rows.sum() / k)
    leaf = renumber(np.where(is_held, connected(within.pairs[~is_doubtful], len(is_held)), -1))
    # Someone who asks for one more cluster wants a likely one, more than a large one.
    last = np.flatnonzero(is_doubtful)
    last = last[(at_stake / np.sqrt(within.rows))[last].argsort(kind="stable")]
    joins = leaf[np.concatenate([within.pairs[last], beyond.pairs])].astype(np.int64)
    chances = np.append(within.chances[last], beyond.chances)
    leaf = leaf[pieces.piece]
    tree = Tree.completed(scaled.merge(leaf), joins, chances)
    # Undoing a merge gives a cluster only if the group was more than a scrap.
    is_group = is_held[within.pairs[:, 0]] & (within.rows > SCRAP * average)
    return Found(
        leaf,
        tree,
        k,
        pieces.near.doubt(leaf),
        runners_up(k, 1 - within.chances[is_group], beyond.chances),
    )
