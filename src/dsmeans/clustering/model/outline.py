"""What a model keeps of its rows, so that it can give fewer or more clusters with no data."""

from dataclasses import dataclass, replace

import numpy as np

from dsmeans.clustering.cells import Cells, n_labels, renumber
from dsmeans.clustering.find_k.tree import Tree
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.kmeans import kmeans, lloyd
from dsmeans.clustering.partition import split

# Parts that are kept beyond those that prototypes and leaves need. Enough for a dozen segments.
_SPARE_PARTS = 48
_RESTARTS = 4


@dataclass(frozen=True, eq=False)
class Outline:
    parts: Cells
    prototype: np.ndarray  # of each part
    leaf: np.ndarray  # of each part
    tree: Tree

    @classmethod
    def of_prototypes(cls, prototypes: Cells, clusters: np.ndarray, scale: Scale) -> "Outline":
        """For a model that knows nothing finer."""
        tree = Tree.completed(scale.apply(prototypes).merge(clusters))
        return cls(prototypes, np.arange(len(prototypes)), clusters, tree)

    def agrees_with(self, clusters: np.ndarray) -> bool:
        """Whether the tree is whole, and its cut gives the `clusters` of the prototypes."""
        n, k = self.tree.n_leaves, n_labels(clusters)
        if self.tree.joins.max(initial=0) >= n or self.prototype.max() >= len(clusters):
            return False
        if not np.array_equal(np.unique(self.leaf), np.arange(n)) or self.tree.cut(1).any():
            return False
        group, cluster = self.tree.cut(k)[self.leaf].tolist(), clusters[self.prototype].tolist()
        return len({*zip(group, cluster, strict=True)}) == len({*group}) == len({*cluster}) == k

    def thinned(self, scale: Scale) -> "Outline":
        """With few enough parts to store and to send."""
        start = renumber(self.prototype * self.tree.n_leaves + self.leaf)
        points = replace(self.parts, mean=scale.points(self.parts.mean))
        labels = split(points, n_labels(start) + _SPARE_PARTS, start=start)
        some = np.zeros(n_labels(labels), np.int64)
        some[labels] = np.arange(len(labels))
        return Outline(self.parts.merge(labels), self.prototype[some], self.leaf[some], self.tree)

    def with_leaves(self, n_leaves: int, scale: Scale) -> "Outline":
        """With leaves cut into segments by K-Means, until there are so many or no cut is left."""
        if n_leaves <= self.tree.n_leaves:
            return self
        outline = self
        while len(outline.parts) < 2 * n_leaves and outline.parts.variance.any():
            outline = outline._halved(scale)
        scaled = scale.apply(outline.parts)
        # By rows alone, the largest leaf would be halved before a small one that has two parts.
        weights = scaled.count / np.sqrt(np.bincount(outline.leaf, scaled.count))[outline.leaf]
        leaf = split(scaled, n_leaves, start=outline.leaf, weights=weights, iterations=10)
        for old in range(self.tree.n_leaves):
            members = np.flatnonzero(outline.leaf == old)
            if len(names := np.unique(leaf[members])) > 1:
                leaf[members] = names[_segments(scaled.take(members), renumber(leaf[members]))]
        return replace(outline, leaf=leaf, tree=Tree.completed(scaled.merge(leaf)))

    def _halved(self, scale: Scale) -> "Outline":
        """Each part as the two halves of a Gaussian, across its widest column."""
        parts, at = self.parts, np.arange(len(self.parts)).repeat(2)
        is_widest = (
            np.arange(parts.n_columns) == scale.apply(parts).variance.argmax(axis=1)[:, None]
        )
        shift = (np.sqrt(2 / np.pi * parts.variance) * is_widest)[at]
        shift[::2] *= -1
        halves = Cells(parts.count[at] / 2, parts.mean[at] + shift, parts.variance[at] - shift**2)
        return Outline(halves, self.prototype[at], self.leaf[at], self.tree)


def _segments(cells: Cells, start: np.ndarray) -> np.ndarray:
    """The best of a few runs of K-Means that leave no segment empty."""
    k, rng = n_labels(start), np.random.default_rng(0)
    runs = [
        lloyd(cells, cells.merge(start).mean),
        *(kmeans(cells, k, rng) for _ in range(_RESTARTS)),
    ]
    whole = [run for run in runs if run.groups.count.all()]
    return min(whole, key=lambda run: run.sse).labels if whole else start
