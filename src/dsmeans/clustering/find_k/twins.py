"""Two clusters that overlap too much for a valley, among others that are all alike.

Cells of several rows straddle such a pair, and so hide it from X-Means as well. Its moments
survive: it has about twice the rows of the others, their width across, and more than that along.
"""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.summary.reach import median

# So many clusters must agree in spread, this closely as a log, before one can stand out from them.
_MIN_CLUSTERS = 5
_AGREEMENT = 0.08
# A cell this many times as spread as the usual cluster holds rows of distant ones, as some from
# sparse sites do. It would widen whichever cluster it fell in.
_MIXED = 2.0
_MIN_ROWS_RATIO = 1.5
# The excess variance must be this many standard errors, and that of a pair 1.3 deviations apart.
_MIN_ERRORS = 6.0
_MIN_EXCESS = 0.4
# Cell means keep at least this share of the excess on one axis, even if cells are drawn at random.
_SHARE_ON_AXIS = 0.15


def split_twins(cells: Cells, labels: np.ndarray) -> np.ndarray:
    """`labels`, with each such pair cut across its long axis. `cells` are scaled to be round."""
    clusters, d = cells.merge(labels), cells.n_columns
    is_large = clusters.count > _MIN_ROWS_RATIO * median(clusters.count)
    if len(clusters) < _MIN_CLUSTERS or not is_large.any():
        return labels
    is_pure = cells.spread <= _MIXED * median(clusters.spread)
    clusters = cells.merge(np.where(is_pure, labels, -1), len(clusters))
    if not clusters.spread.all():
        return labels
    size = np.log(clusters.spread)
    size -= (usual := median(size))
    scatter = 1.48 * median(np.abs(size))  # as a standard deviation
    if scatter > _AGREEMENT:
        return labels
    excess = d * np.expm1(size)  # in variances of one column
    pairs = is_large & (excess > _MIN_EXCESS)
    pairs &= size > _MIN_ERRORS * np.maximum(scatter, np.sqrt(2 / (d * clusters.count)))
    labels = labels.copy()
    for pair in np.flatnonzero(pairs):
        members = np.flatnonzero(labels == pair)
        offsets = cells.mean[members] - clusters.mean[pair]
        weights = np.sqrt((cells.count * is_pure)[members] / clusters.count[pair])
        _, deviations, axes = np.linalg.svd(offsets * weights[:, None], full_matrices=False)
        longest, second = np.append(deviations, 0)[:2] ** 2
        if longest - second > _SHARE_ON_AXIS * excess[pair] * np.exp(usual) / d:
            labels[members[offsets @ axes[0] > 0]] = labels.max() + 1
    return labels
