"""The groups in one site's waiting rows.

X-Means by BIC, with one variance for all groups, finds them from very few rows. It errs in known
ways, and each has its check:

- It misses many small groups, and sees one cloud. Cells cut from that would lie between the real
  clusters. AIC sees such groups, but also sees groups in noise, so it must win by a wide margin.
- It slices stretched groups, and shatters a wide one that lies among tight ones. Those would never
  reach the floor, so they are rejoined, and rows left over get another look without the rest.
- It takes the rows of one entity for a group. So those get another look as if they were one row.
"""

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.scores import information
from dsmeans.clustering.find_k.xmeans import xmeans
from dsmeans.protocol.release.rejoin import (
    SHARD_ROWS,
    inner_scale,
    join_isolated_shards,
    join_slices,
)

# Ten rows from twenty groups look like one cloud. From about this many rows on, enough of them lie
# close together to tell.
FEW_ROWS = 30
# Both are per row and column. Groups that gain this much over one cloud need no second opinion.
_CLEAR_GAIN = 1.0
# AIC's groups gain up to 0.3 over BIC's in a true cloud, and 0.5 to 1 where that hides groups.
_AIC_MARGIN = 0.35
# Each look can bring out groups several times as wide as the last.
_MAX_LOOKS = 3
# Scaled values beyond this are drawn in, or one of 10¹² would drown all others in rounding.
_FAR = 1e3


def find_groups(cells: Cells, floor: int, max_groups: int, *, is_wary: bool) -> np.ndarray:
    """Each scaled cell's group. Being wary of clouds holds more rows back."""
    cells = _draw_in(cells)
    groups = _look(cells, max_groups, is_wary)
    groups = join_isolated_shards(cells.merge(groups), floor)[groups]
    looked_at = len(cells)
    for _ in range(_MAX_LOOKS - 1):
        rows = np.bincount(groups, cells.count)
        small = rows < floor
        left, room = small[groups], max_groups - int(np.count_nonzero(~small))
        is_shattered = rows[small].sum() < SHARD_ROWS * small.sum() or len(rows) >= max_groups
        if not is_shattered or rows[small].sum() < FEW_ROWS or left.sum() == looked_at:
            break
        looked_at = left.sum()
        groups[left] = len(rows) + _look(cells.take(left), room, is_wary=True)
        groups = renumber(groups)
    return groups


def join_entities(groups: Cells, n_entities: np.ndarray, floor: int, max_groups: int) -> np.ndarray:
    """A new label for each group: those with too few entities regroup, each entity as one row."""
    short = n_entities < floor
    room = max_groups - int(np.count_nonzero(~short))
    found = find_groups(Cells(n_entities, groups.mean, groups.variance), floor, room, is_wary=True)
    return renumber(np.where(short, len(groups) + found, np.arange(len(groups))))


def _look(cells: Cells, max_groups: int, is_wary: bool) -> np.ndarray:
    groups = xmeans(cells, max_clusters=max_groups).labels
    groups = join_slices(cells.merge(groups))[groups]
    # Once rows have been merged into cells, a site has plenty for BIC.
    if not (is_wary and FEW_ROWS <= len(cells) == cells.n_rows):
        return groups
    found = cells.merge(groups)
    scale = inner_scale(found)
    if _gain_over_cloud(scale.apply(found)) >= _CLEAR_GAIN:
        return groups
    cells = scale.apply(cells)
    finer = xmeans(cells, criterion="aic", max_clusters=max_groups).labels
    gain = information(cells, finer, "aic") - information(cells, groups, "aic")
    return finer if gain > _AIC_MARGIN * cells.mean.size else groups


def _gain_over_cloud(groups: Cells) -> float:
    """The log-likelihood per row and column that groups of unit variance gain over one cloud."""
    shares = groups.count / groups.n_rows
    between = shares @ (groups.mean - shares @ groups.mean) ** 2
    return np.log1p(between.mean()) / 2 + shares @ np.log(shares) / groups.n_columns


def _draw_in(cells: Cells) -> Cells:
    far = cells.mean / _FAR
    return Cells(cells.count, _FAR * np.arcsinh(far), cells.variance / (1 + far**2))
