"""Putting back together the groups that X-Means cut apart, so that they can reach the floor.

Each `join` takes one scaled cell for each group, and gives each a new label.
"""

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.ward import MergeTree
from dsmeans.clustering.frame.scale import Scale

# Groups with fewer rows than this, on average, look like shards. Real ones that wait have 2 or 3.
SHARD_ROWS = 1.6
# Shards belong together if there are so many, and the next group is so many times as far away.
# Among groups scattered in the plane that happens by chance to under one in a thousand.
_MIN_SHARDS, _GAP = 5, 2.5
# No column's variance counts as less than this share of the mean, or a flag would outweigh all.
_LEAST_VARIANCE = 0.01


def inner_scale(groups: Cells) -> Scale:
    """The scale under which the groups are, on the whole, round."""
    variance = groups.count @ groups.variance / groups.n_rows
    least = _LEAST_VARIANCE * variance.mean() or 1.0
    return Scale(np.zeros(groups.n_columns), np.sqrt(variance + least))


def join_slices(groups: Cells) -> np.ndarray:
    """Merge as far as BIC prefers when each column has a variance of its own.

    Two groups that differ in one column are, once scaled, long and thin in the others. With one
    variance for all columns they are cut into slices.
    """
    n, k = groups.n_rows, len(groups)
    if k == 1 or not groups.variance.any():
        return np.arange(k)
    scale = inner_scale(groups)
    tree = MergeTree.of(scale.apply(groups))
    squares = np.cumsum(np.vstack([n * scale.spread**2, _merge_costs(groups, tree)]), axis=0)
    varies = (groups.mean != groups.mean[0]).any(axis=0) | groups.variance.any(axis=0)
    sizes, n_groups, d = tree.sizes, np.arange(k, 0, -1), np.count_nonzero(varies)
    mixing = -(sizes * np.log(sizes / sizes.sum(axis=1, keepdims=True))).sum(axis=1)
    freedom = np.maximum(n - n_groups, 1)
    scores = (
        np.append(0, mixing).cumsum()
        - n / 2 * np.log(squares[:, varies] / freedom[:, None]).sum(axis=1)
        - d * freedom / 2
        - n_groups * (d + 1) / 2 * np.log(n)
    )
    return renumber(tree.cut(n_groups[scores.argmax()]))


def _merge_costs(groups: Cells, tree: MergeTree) -> np.ndarray:
    """(k - 1, d): what each merge adds to each column's sum of squares."""
    means, gaps = groups.mean.copy(), np.empty((len(tree.pairs), groups.n_columns))
    shares = tree.sizes[:, 1] / tree.sizes.sum(axis=1)
    for gap, (kept, absorbed), share in zip(gaps, tree.pairs.tolist(), shares, strict=True):
        gap[:] = means[absorbed] - means[kept]
        means[kept] += share * gap
    return (tree.sizes[:, 0] * shares)[:, None] * gaps**2


def join_isolated_shards(groups: Cells, floor: int) -> np.ndarray:
    """Merge small groups that lie together, far from the rest."""
    labels = np.arange(len(groups), dtype=np.int32)
    small = np.flatnonzero(groups.count < min(floor, 2 * SHARD_ROWS))
    if len(small) < _MIN_SHARDS:
        return labels
    distance = np.array([np.linalg.norm(groups.mean - groups.mean[i], axis=1) for i in small])
    # Column j of these stands for a small group and its j nearest neighbours.
    nearest, distance = np.argsort(distance, kind="stable"), np.sort(distance)
    rows, size = np.cumsum(groups.count[nearest], axis=1)[:, :-1], labels[1:]
    belong = (
        (distance[:, 1:] > _GAP * distance[:, :-1])
        & (size >= _MIN_SHARDS)
        & (rows < SHARD_ROWS * size)
        # Being far from a stray row is not being isolated.
        & (np.minimum(rows, groups.n_rows - rows) >= floor)
    )
    for i in np.flatnonzero(belong.any(axis=1)):
        members = nearest[i, : belong[i].argmax() + 1]
        labels[members] = members.min()
    return renumber(labels)
