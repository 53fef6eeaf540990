"""BIC and AIC of a clustering, taken for round Gaussians of one variance."""

from typing import Literal

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.ward import MergeTree
from dsmeans.kernels.likelihood import log_likelihoods

Criterion = Literal["bic", "aic"]

# Repeated rows have no variance at all. This share of the total stands in, to keep scores finite.
_MIN_VARIANCE_SHARE = 1e-28
_NO_MERGES = MergeTree(np.empty((0, 2), np.int64), np.empty((0, 2)), np.empty(0))


def information(cells: Cells, labels: np.ndarray, criterion: Criterion = "bic") -> float:
    """The score of a clustering: its log-likelihood less a penalty. Higher is better."""
    return float(Scorer(cells, criterion)(cells.merge(renumber(labels)))[0])


class Scorer:
    """Scores clusterings of one set of cells. Higher is better."""

    def __init__(self, cells: Cells, criterion: Criterion) -> None:
        total = cells.pooled().variance[0]
        self._d = max(1, int(np.count_nonzero(total)))  # a constant column is no dimension
        self._min_variance = _MIN_VARIANCE_SHARE * float(total.sum() or 1)
        cost_of_parameter = np.log(max(cells.n_rows, 1)) / 2 if criterion == "bic" else 1
        self._cost_of_cluster = (self._d + 1) * cost_of_parameter

    def __call__(self, groups: Cells, tree: MergeTree | None = None) -> np.ndarray:
        """The score of `groups`, and then the score after each merge of `tree`."""
        _, sizes, costs = tree or _NO_MERGES
        fits = log_likelihoods(
            groups.count, groups.variance, sizes, costs, self._d, self._min_variance
        )
        k = np.arange(len(groups), len(groups) - len(fits), -1)
        return fits - k * self._cost_of_cluster
