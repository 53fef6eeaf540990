"""The fewest prototypes with which "nearest prototype" gives the clusters back."""

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.partition import split

# A cluster may lose this share of its rows, and this share of those on its border. There the
# cells' own labels are ragged, and the straight border between two prototypes is the better one.
_TOLERANCE = 0.005
_BORDER_TOLERANCE = 0.25
_MAX_DOUBLINGS = 7
_MIN_ROWS = 3


def choose_prototypes(
    cells: Cells, labels: np.ndarray, on_border: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each scaled cell's prototype, and each prototype's cluster.

    Every cluster starts with one. Where rows go astray, the prototypes on both sides are halved.
    """
    allowed = np.bincount(labels, cells.count * (_TOLERANCE + _BORDER_TOLERANCE * on_border))
    prototype = labels.copy()
    for remaining in reversed(range(_MAX_DOUBLINGS + 1)):
        centers = cells.merge(prototype).mean
        cluster = np.zeros(len(centers), np.int64)
        cluster[prototype] = labels
        found = nearest(cells.mean, centers)[0]
        astray = cluster[found] != labels
        to_mend = astray & (np.bincount(labels, cells.count * astray) > allowed)[labels]
        if not remaining or not to_mend.any():
            break
        members = np.isin(prototype, np.append(prototype[to_mend], found[to_mend]))
        start = renumber(prototype[members])
        halves = split(cells.take(members), 2 * (start.max() + 1), start=start, min_rows=_MIN_ROWS)
        if halves.max() == start.max():
            break
        prototype[members] = len(centers) + halves
        prototype = renumber(prototype)
    settled = np.where(astray, found, prototype)
    return settled if np.bincount(settled, minlength=len(centers)).all() else prototype, cluster
