"""Which waiting cells may leave together.

Merging distant rows just to reach the floor would invent clusters between the real ones. So a site
first finds the groups in its own rows. Those that reach the floor are cut into cells, and the rest
wait for more rows.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import renumber
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.kmeans import lloyd
from dsmeans.clustering.model import Model
from dsmeans.clustering.partition import partition
from dsmeans.protocol.release.groups import FEW_ROWS, find_groups, join_entities
from dsmeans.protocol.release.pieces import Pieces

# The label of a cell that stays at its site.
WAIT = -1
# Five rows of a round cluster are this many times as spread as the cluster once in a thousand.
_CREDIBLE_SPREADS = 3.0
# With this share of the rows short only of entities, the groups found are likely single entities.
_HELD_UP_SHARE = 0.25
# However many sites there are, groups are cut until a part holds about this many times the floor.
_FLOORS_PER_PART = 2.5
_LLOYD_ITERATIONS = 4


class Limits(NamedTuple):
    floor: int
    max_parts: int
    # So many parts give a model all the detail that it can use from one digest.
    enough_parts: int


class Outlook(Enum):
    """What a site can hope for by waiting."""

    # These rows are all that will ever be seen together.
    NOTHING = auto()
    # Some of them are about to expire, or no more have come.
    LITTLE = auto()
    # Rows keep coming, and none is lost by waiting an epoch.
    MORE_ROWS = auto()


def releasable_parts(
    waiting: Pieces,
    limits: Limits,
    scale: Scale,
    model: Model | None,
    outlook: Outlook,
) -> np.ndarray:
    """Label each cell with its part, 0 to p-1, or WAIT. Every part reaches the floor."""
    cells, (floor, max_parts, enough_parts) = waiting.cells, limits
    if floor == 1:
        few = len(cells) <= max_parts
        return np.arange(len(cells)) if few else partition(cells, max_parts, scale)
    scaled = scale.apply(cells)
    groups = find_groups(scaled, floor, max_parts, is_wary=outlook != Outlook.NOTHING)
    if waiting.entities is not None:
        n_entities, found = np.minimum(waiting.counts(groups), floor), scaled.merge(groups)
        held_up = found.count[(found.count >= floor) & (n_entities < floor)].sum()
        if held_up > _HELD_UP_SHARE * cells.n_rows:
            groups = join_entities(found, n_entities, floor, max_parts)[groups]
    wanted = max(enough_parts, round(cells.n_rows / (_FLOORS_PER_PART * floor)))
    parts = _cut_groups(waiting, groups, floor, min(wanted, max_parts), scale)
    leaves = waiting.counts(parts)[parts] >= floor
    if outlook == Outlook.MORE_ROWS and cells.n_rows < FEW_ROWS:
        leaves &= (scaled.merge(groups).spread <= _widest_credible(model))[groups]
    return renumber(np.where(leaves, parts, WAIT))


def _widest_credible(model: Model | None) -> float:
    """The spread up to which a group among few rows is believed to be one group."""
    if model is None:
        return 0.0
    clusters = model.scale.apply(model.totals)
    return _CREDIBLE_SPREADS * float(np.average(clusters.spread, weights=clusters.count))


def _cut_groups(
    waiting: Pieces, groups: np.ndarray, floor: int, max_parts: int, scale: Scale
) -> np.ndarray:
    """Cut large groups into parts, so that the model sees their shape."""
    rows = np.bincount(groups, waiting.cells.count)
    reached = waiting.counts(groups) >= floor
    large = reached & (rows >= 2 * floor)
    spare = max_parts - np.count_nonzero(reached)
    parts, n_parts = groups.astype(np.int64), len(rows)
    for group in np.flatnonzero(large):
        share = 1 + int(spare * rows[group] / rows[large].sum())
        if share > 1:
            members = groups == group
            labels = _cut(waiting.take(members), floor, share, scale)
            parts[members] = n_parts + labels
            n_parts += labels.max() + 1
    return parts


def _cut(group: Pieces, floor: int, max_parts: int, scale: Scale) -> np.ndarray:
    """Cut one group that reaches the floor into parts that do too.

    K-Means moves the borders into whatever valleys the group has, which a site may have too few
    rows to see, and all sites together enough. Parts that fall short are given up.
    """
    cells = scale.apply(group.cells)
    n_parts = min(max_parts, int(cells.n_rows // floor))
    labels = partition(group.cells, n_parts, scale)
    centers = cells.merge(labels).mean
    while len(centers) > 1:
        found = lloyd(cells, centers, _LLOYD_ITERATIONS)
        centers, labels = found.centers[np.unique(found.labels)], renumber(found.labels)
        short = np.flatnonzero(group.counts(labels) < floor)
        if not len(short):
            return labels
        # Only the smaller half goes, as their rows may fill up the others.
        by_size = short[np.argsort(np.bincount(labels, cells.count)[short], kind="stable")]
        centers = np.delete(centers, by_size[: (len(short) + 1) // 2], axis=0)
    return np.zeros_like(labels)
