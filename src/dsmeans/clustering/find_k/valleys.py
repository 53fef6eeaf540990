"""Over-split, then merge wherever no valley in the density parts two groups."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.kmeans import lloyd, nearest
from dsmeans.clustering.partition import rare_weights, split
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.labels import sort_by_label
from dsmeans.kernels.links import link_neighbours
from dsmeans.kernels.merging import merge_groups, move_borders
from dsmeans.kernels.parting import Pieces
from dsmeans.kernels.valley import Space, make_space

# Fewer rows than this are strays, not a cluster.
MIN_CLUSTER_ROWS = 5
# Merging starts from X-Means' clusters cut about once more, plus a few cuts for the case that it
# found none. Smaller groups than this would have too few rows to show a valley.
_SPARE_GROUPS = 8
_MIN_GROUP_ROWS = 20
# Pieces say where groups touch.
_PIECES = 256
_MIN_PIECE_ROWS = 8
_NEIGHBOURS = 8
# Two pieces touch if their means are within this many times the sum of their radii.
_TOUCHING = 1.6
# A group of more rows than this, or than a twentieth of all, is never set aside as strays.
_MAX_STRAY_ROWS = 30


class Groups(NamedTuple):
    labels: np.ndarray  # each cell's group, or -1 for a stray
    on_border: np.ndarray  # whether it lies where two groups touch, so that its label is unsure


def merge_by_valleys(cells: Cells, start: np.ndarray, blur: np.ndarray) -> Groups:
    """The groups of scaled cells that valleys part, starting from X-Means' labels."""
    piece_of_cell, group = _cut_up(replace(cells, variance=cells.variance + blur), start)
    parts = cells.merge(piece_of_cell)
    if len(parts) == 1:
        return Groups(piece_of_cell, np.zeros(len(cells), bool))
    links, lengths = _link(parts.mean, blur)
    groups = parts.merge(group, group.max() + 2)
    components = cells.merge(start)
    component = nearest(groups.mean, components.mean)[0]
    room = parts.spread / parts.count
    pieces = Pieces(
        *_sort(piece_of_cell),
        parts.mean,
        room,
        links,
        group,
        component,
        components.count,
        cells.n_rows,
    )
    space = make_space(cells.count, cells.mean, cells.variance, blur)
    stray_rows = min(float(_MAX_STRAY_ROWS), cells.n_rows / 20)
    centers = np.zeros((len(groups), space.vectors.shape[1]))
    centers[:, : cells.n_columns] = groups.mean
    visits = merge_groups(
        space, pieces, groups.count, centers, groups.spread + blur.sum(), stray_rows
    )
    record_distances(4 * visits + len(parts) ** 2 // 2)

    group = renumber(group)
    labels = np.where(piece_of_cell >= 0, group[piece_of_cell], -1).astype(np.int32)
    (a, b), radii = group[links.T], np.sqrt(parts.spread)[links.T]
    touching = (a >= 0) & (b >= 0) & (a != b) & (lengths < _TOUCHING * (radii[0] + radii[1]))
    on_border = np.bincount(links[touching].ravel(), None, len(parts) + 1)[piece_of_cell] > 0
    if touching.any():
        labels = _settle_borders(space, labels, a[touching], b[touching], on_border)
    return Groups(labels, on_border)


def _cut_up(cells: Cells, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's piece, or -1 if it is a stray, and each piece's first group."""
    n_groups = 2 * (start.max() + 1) + _SPARE_GROUPS
    weights = rare_weights(cells)  # X-Means goes by rows, and can overlook a rare cluster
    groups = split(
        cells, n_groups, start=start, weights=weights, min_rows=_MIN_GROUP_ROWS, iterations=4
    )
    groups = renumber(lloyd(cells, cells.merge(groups).mean, 3).labels)
    n_pieces = max(_PIECES, 3 * (groups.max() + 1))
    n_pieces = max(min(n_pieces, len(cells) // 3), _PIECES // 4)
    piece = split(cells, n_pieces, start=groups, weights=weights, min_rows=_MIN_PIECE_ROWS)
    parts = cells.merge(piece)
    group = np.zeros(len(parts), np.int64)
    group[piece] = groups

    large = parts.count >= MIN_CLUSTER_ROWS
    if not large.any():
        return np.zeros(len(cells), np.int32), np.zeros(1, np.int64)
    if not large.all():
        # The cells of a small piece join a large one within three of its radii, or are strays.
        loose, parts = ~large[piece], parts.take(large)
        index, distance = nearest(cells.mean[loose], parts.mean)
        piece = (np.cumsum(large, dtype=np.int32) - 1)[piece]
        piece[loose] = np.where(distance <= 9 * parts.spread[index], index, -1)
    return piece, renumber(group[large]).astype(np.int64)


def _link(centers: np.ndarray, blur: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of pieces that are next to each other, nearest first, and their distances."""
    n, views = len(centers), [centers]
    if blur.any():
        # A piece's nearest may all share its whole number. Shaken by the blur, it meets the next.
        shakes = np.random.default_rng(0).standard_normal(centers.shape)
        views.append(centers + np.sqrt(blur) * shakes)
    own, other = [], []
    for view in views:
        index, squared = link_neighbours(view, min(_NEIGHBOURS, n - 1))
        linked = np.flatnonzero(squared < np.inf)
        own.append(linked // index.shape[1])
        other.append(index.take(linked))
    pairs = _distinct_pairs(np.concatenate(own), np.concatenate(other))
    gaps = centers.take(pairs[:, 0], axis=0) - centers.take(pairs[:, 1], axis=0)
    lengths = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    order = lengths.argsort(kind="stable")
    return pairs.take(order, axis=0), lengths[order]


def _distinct_pairs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(l, 2): each pair once, whichever way round it was given."""
    codes = np.sort(np.minimum(a, b, dtype=np.int64) << 32 | np.maximum(a, b))
    codes = codes[np.append(True, codes[1:] != codes[:-1])]
    return np.column_stack([codes >> 32, codes & 0xFFFFFFFF])


def _settle_borders(
    space: Space, labels: np.ndarray, a: np.ndarray, b: np.ndarray, movable: np.ndarray
) -> np.ndarray:
    move_borders(space, *_sort(labels), _distinct_pairs(a, b), movable, labels)
    return renumber(labels)


def _sort(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`sort_by_label`, leaving out -1."""
    order, runs = sort_by_label(labels + 1, int(labels.max()) + 2)
    return order, runs[1:]
