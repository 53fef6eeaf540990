"""Cells that hold rows of two clusters, and pass for a third one between them.

Such a cell gives itself away by its spread. A mixture is wider than its larger part by at least the
squared distance between their means, and a cluster that stands apart is not.
"""

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.kernels.links import nearest_others

# More cells than this show a shape of their own.
MAX_BRIDGE_CELLS = 2
# The share of that excess which is enough, since a cell catches only the near side of a cluster.
_MIN_EXCESS = 0.5


def dissolve_bridges(cells: Cells, labels: np.ndarray) -> np.ndarray:
    """`labels`, with each bridge given to its nearest cluster."""
    is_few = np.bincount(labels) <= MAX_BRIDGE_CELLS
    if len(is_few) < 3 or not is_few.any():
        return labels
    clusters = cells.merge(labels)
    neighbour, squared = nearest_others(clusters.mean)
    is_wide = clusters.spread - clusters.spread[neighbour] > _MIN_EXCESS * squared
    is_bridge = is_few & is_wide & ~is_few[neighbour]
    return renumber(np.where(is_bridge, neighbour, np.arange(len(clusters)))[labels])
