"""X-Means over cells (Pelleg and Moore 2000): split by 2-means, and keep what BIC or AIC prefers.

The clusters are taken for round Gaussians of one variance. A cell's own variance counts in every
sum of squares, so it is a lower bound on the cost of the cluster that holds it.

Splitting only while the score rises stalls on a regular grid of clusters, where no single split
pays. So the search splits well past the best score, and merges back to it.
"""

from math import isclose

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels, renumber
from dsmeans.clustering.find_k.scores import Criterion, Scorer
from dsmeans.clustering.find_k.ward import MergeTree
from dsmeans.clustering.kmeans import Clustering, lloyd
from dsmeans.clustering.partition import FEW_COLUMNS, split

# With nearly a cluster for each row, too few rows are left over to estimate the variance.
_MAX_CLUSTERS_PER_ROW = 0.75
_FIRST_PARTS = 96
# As few clusters as this may be a grid that is finer than the first parts.
_HIDDEN = 4
# A merge that loses less than this, in nats, is tried with its borders moved.
_NEARLY = 20.0
_MAX_ROUNDS = 3
_ITERATIONS = 10


def xmeans(
    cells: Cells,
    *,
    criterion: Criterion = "bic",
    min_clusters: int = 1,
    max_clusters: int = 256,
    start: np.ndarray | None = None,
) -> Clustering:
    """The best clustering found, in the units given, going on from the labels `start` if any."""
    most = max(min_clusters, min(max_clusters, int(_MAX_CLUSTERS_PER_ROW * cells.n_rows)))
    search = _Search(cells, criterion, min_clusters, most)
    if start is None:
        # Only in few dimensions can clusters form a grid that hides them from the first splits.
        few = cells.n_columns <= FEW_COLUMNS
        parts = most + most // 2 if few else max(min_clusters, min(most, _FIRST_PARTS), most // 3)
        search.merge_back(split(cells, parts))
        if few and search.k <= _HIDDEN and most >= _FIRST_PARTS and len(cells) > 3 * parts:
            search.merge_back(split(cells, len(cells) // 2))
    else:
        search.split_and_merge_back(start)
    if start is None or not _is_same_partition(start, search.best.labels):
        for _ in range(_MAX_ROUNDS):
            k = search.k
            if not search.split_and_merge_back(search.best.labels) or search.k == k:
                break
    while search.try_one_fewer():
        pass
    return search.best


def _is_same_partition(a: np.ndarray, b: np.ndarray) -> bool:
    renamed = np.zeros(n_labels(a), b.dtype)
    renamed[a] = b
    return len(renamed) == n_labels(b) and renamed[a].tobytes() == b.tobytes()


class _Search:
    """The best clustering so far, and the ways to improve on it."""

    best: Clustering

    def __init__(self, cells: Cells, criterion: Criterion, fewest: int, most: int) -> None:
        self._cells, self._fewest, self._most = cells, fewest, most
        self._scores = Scorer(cells, criterion)
        self._score = -np.inf
        self._tries_left = _MAX_ROUNDS

    @property
    def k(self) -> int:
        return len(self.best.centers)

    def merge_back(self, labels: np.ndarray) -> bool:
        """Merge over-split parts down to their best score. Returns whether that is a new best."""
        groups = self._cells.merge(labels)
        tree = MergeTree.of(groups)
        scores = self._scores(groups, tree)[::-1]  # of 1, 2, 3... clusters
        fewest = min(self._fewest, len(groups))
        k = fewest + int(scores[fewest - 1 : self._most].argmax())
        if isclose(scores[k - 1], self._score, rel_tol=1e-12):
            return False  # the merges only undid the splits
        return self._try(groups.merge(renumber(tree.cut(k))).mean)

    def split_and_merge_back(self, labels: np.ndarray) -> bool:
        """`merge_back` from a clustering that is cut into about twice as many parts."""
        parts = 2 * n_labels(labels) + 2
        return self.merge_back(split(self._cells, parts, start=labels, iterations=_ITERATIONS))

    def try_one_fewer(self) -> bool:
        """Try a merge that nearly pays."""
        if self.k <= self._fewest or self._tries_left == 0:
            return False
        self._tries_left -= 1
        groups, tree = self.best.groups, MergeTree.of(self.best.groups)
        is_close = self._scores(groups, tree)[1] > self._score - _NEARLY
        return is_close and self._try(groups.merge(renumber(tree.cut(self.k - 1))).mean)

    def _try(self, centers: np.ndarray) -> bool:
        found = lloyd(self._cells, centers, _ITERATIONS)
        if np.count_nonzero(found.groups.count) < len(centers):
            groups = found.groups.take(found.groups.count > 0)
            found = Clustering(groups.mean, renumber(found.labels), groups)
        score = self._scores(found.groups)[0]
        if score <= self._score:
            return False
        self.best, self._score = found, score
        return True
