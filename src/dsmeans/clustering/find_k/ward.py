"""The order in which groups of rows would merge (Ward 1963)."""

from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.work import record_distances
from dsmeans.kernels.ward import ward


class MergeTree(NamedTuple):
    """k - 1 merges of k groups, cheapest first. The larger group keeps its label."""

    pairs: np.ndarray  # (k - 1, 2) kept and absorbed label
    sizes: np.ndarray  # (k - 1, 2) their rows
    costs: np.ndarray  # (k - 1,) the rise in the sum of squares

    @classmethod
    def of(cls, groups: Cells) -> "MergeTree":
        pairs, sizes, costs = ward(groups.mean, groups.count)
        record_distances(3 * len(groups) ** 2 // 2)
        order = costs.argsort(kind="stable")
        return cls(pairs.take(order, axis=0), sizes.take(order, axis=0), costs[order])

    def cut(self, n_groups: int) -> np.ndarray:
        """For each group, the label that it goes by when only `n_groups` are left."""
        labels = np.arange(len(self.costs) + 1)
        kept, absorbed = self.pairs[: max(0, len(labels) - n_groups)].T
        labels[absorbed] = kept
        for _ in range(len(kept).bit_length()):  # each pass doubles the steps followed
            labels = labels[labels]
        return labels
