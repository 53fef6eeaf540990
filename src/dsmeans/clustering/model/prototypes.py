"""The fewest prototypes with which "nearest prototype" gives the clusters back."""

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels, renumber
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.partition import split

# A cluster may lose this share of its rows, and those in doubt. On a border the
# cells' own labels are ragged, and the straight line between two prototypes is the better one.
_TOLERANCE = 0.003
_MAX_DOUBLINGS = 7
_MIN_ROWS = 2


def choose_prototypes(
    cells: Cells, labels: np.ndarray, leaf: np.ndarray, start: np.ndarray, doubt: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Each scaled cell's prototype, and each prototype's cluster.

    Every cluster starts with one for each of the labels `start` in it. Where rows go astray, the
    prototypes on both sides are halved. Cells that are still astray change sides, unless that
    would empty a prototype or a `leaf`.
    """
    k = n_labels(labels)
    allowed = _TOLERANCE * np.bincount(labels, cells.count)
    ragged = np.bincount(labels, cells.count * doubt)
    prototype = renumber(start * k + labels)
    for remaining in reversed(range(_MAX_DOUBLINGS + 1)):
        centers = cells.merge(prototype).mean
        cluster = np.zeros(len(centers), np.int64)
        cluster[prototype] = labels
        found = nearest(cells.mean, centers)[0]
        astray = cluster[found] != labels
        lost, gained = (
            np.bincount(own, cells.count * astray, k) for own in (labels, cluster[found])
        )
        is_off = np.maximum(lost, gained) > allowed + ragged
        to_mend = astray & (is_off[labels] | is_off[cluster[found]])
        if not remaining or not to_mend.any():
            break
        members = np.isin(prototype, np.append(prototype[to_mend], found[to_mend]))
        first = renumber(prototype[members])
        halves = split(cells.take(members), 2 * n_labels(first), start=first, min_rows=_MIN_ROWS)
        if halves.max() == first.max():
            break
        prototype[members] = len(centers) + halves
        prototype = renumber(prototype)
    settled = np.where(astray, found, prototype)
    is_whole = all(np.bincount(own, ~astray).all() for own in (prototype, leaf))
    return settled if is_whole else prototype, cluster
