"""Step 3: X-Means on the site's list of centroids (paper §4.3, thesis §3.3.3).

Each centroid is a cell, weighted by its rows. Its variance enters every sum of squares, which
makes it the lower bound on the cost of a cluster that the papers ask for.

They do not say how much it weighs. A centroid caught between two groups has a huge variance, and
BIC shares one variance among all clusters, so at full weight a few such centroids make near groups
look like one. The bound is therefore capped near the variance of the list's tight centroids.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.scores import Criterion, information
from dsmeans.clustering.find_k.xmeans import xmeans
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.protocol.paper.options import Estimator

# The online form bounds X-Means "based on" the last estimate. Twice lets every cluster split.
_GROWTH = 2
# The cap is this many times the lower quartile of the variances. That leaves centroids within one
# group nearly untouched: at the quartile itself, BIC cuts large groups into their centroids.
_CAP_QUANTILE, _CAP_FACTOR = 0.25, 2.0


class Estimate(NamedTuple):
    centroids: Cells  # the list, in the user's units
    scale: Scale
    clusters: Cells  # what X-Means made of it, in scaled units


def estimate(
    centroids: Cells, estimator: Estimator, fit: FitOptions, last_k: int | None
) -> Estimate:
    """Cluster the list. `last_k` is the previous estimate, in the online form."""
    most = fit.max_clusters if last_k is None else min(fit.max_clusters, _GROWTH * last_k)
    shared = Scale.of(centroids, per_column=False)
    # The papers' columns share a unit. Where they may not, the same score chooses between that
    # and a scale for each column, which would stretch groups that are round as they are.
    scales = [shared, Scale.of(centroids)] if fit.scale else [shared]
    shares = _bound_shares(scales[-1].apply(centroids).spread)
    bounded = replace(centroids, variance=shares * centroids.variance)
    if estimator == "valley":
        model = fit_cells(bounded, replace(fit, criterion=estimator, max_clusters=most))
        labels, scale = renumber(model.claim(centroids)[0]), model.scale
    else:
        tries = [
            (xmeans(s.apply(bounded), criterion=estimator, max_clusters=most).labels, s)
            for s in scales
        ]
        labels, scale = max(tries, key=lambda tried: _score(bounded, tried[0], tried[1], estimator))
    return Estimate(centroids, scale, scale.apply(centroids).merge(labels))


def _score(cells: Cells, labels: np.ndarray, scale: Scale, criterion: Criterion) -> float:
    """The score in the user's units, so that those of different scales can be compared."""
    varies = cells.pooled().variance[0] > 0
    shrinkage = cells.n_rows * np.log(scale.spread[varies]).sum()
    return information(scale.apply(cells), labels, criterion) - shrinkage


def _bound_shares(spread: np.ndarray) -> np.ndarray:
    """(m, 1): the share of each centroid's variance that counts as its lower bound."""
    if not spread.any():
        return np.ones((len(spread), 1))
    cap = _CAP_FACTOR * np.quantile(spread[spread > 0], _CAP_QUANTILE)
    return (cap / np.maximum(spread, cap))[:, None]
