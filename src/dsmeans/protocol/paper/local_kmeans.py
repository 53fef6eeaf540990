"""Step 5: K-Means on the list of centroids, started from X-Means (paper §4.5, thesis §3.3.5)."""

from collections.abc import Sequence

import numpy as np

from dsmeans.clustering.cells import renumber
from dsmeans.clustering.columns import Column
from dsmeans.clustering.find_k.ward import MergeTree
from dsmeans.clustering.from_cells import model_from_labels
from dsmeans.clustering.kmeans import kmeans
from dsmeans.clustering.model import Model
from dsmeans.protocol.paper.estimate import Estimate


def local_kmeans(
    found: Estimate, k: int, columns: Sequence[Column], parent: Model | None, seed: int
) -> Model:
    """The site's model, of `k` clusters unless its list is too short for that.

    If X-Means found more than `k`, the closest are merged first. If fewer, k-means++ adds some.
    """
    start = found.clusters
    if len(start) > k:
        start = start.merge(renumber(MergeTree.of(start).cut(k)))
    scaled, rng = found.scale.apply(found.centroids), np.random.default_rng(seed)
    labels = kmeans(scaled, min(k, len(scaled)), rng, start=start.mean).labels
    return model_from_labels(found.centroids, labels, found.scale, columns=columns, parent=parent)
