"""How well labels match the truth. Rows whose truth is below 0 are noise, and are not scored."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.gaps import has_gaps


def f_score(truth: np.ndarray, labels: np.ndarray) -> float:
    """The paper's measure: each group's F against its best cluster, averaged by group size."""
    group, cluster, both = _overlaps(truth, labels)
    group_sizes, cluster_sizes = np.bincount(group, both), np.bincount(cluster, both)
    best = np.zeros(len(group_sizes))
    np.maximum.at(best, group, 2 * both / (group_sizes[group] + cluster_sizes[cluster]))
    return float(best @ group_sizes / both.sum())


def adjusted_rand(truth: np.ndarray, labels: np.ndarray) -> float:
    """Hubert and Arabie's index: 1 for the same partition, about 0 for chance.

    scikit-learn has it too, but importing that takes longer than a small simulation.
    """
    group, cluster, both = _overlaps(truth, labels)
    in_group, in_cluster = _pairs(np.bincount(group, both)), _pairs(np.bincount(cluster, both))
    expected = in_group * in_cluster / max(_pairs(both.sum()), 1)
    best = (in_group + in_cluster) / 2
    return 1.0 if best == expected else (_pairs(both) - expected) / (best - expected)


def wcss(rows: np.ndarray, labels: np.ndarray) -> float:
    """The sum of squared distances from each row to the mean of its cluster."""
    if has_gaps(rows):
        each = ((column[~np.isnan(column), None], labels[~np.isnan(column)]) for column in rows.T)
        return sum(wcss(values, own) for values, own in each if len(own))
    clusters = Cells.from_rows(rows).merge(_dense(labels))
    return float(clusters.count @ clusters.variance.sum(axis=1))


def _overlaps(truth: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The non-empty entries of the contingency table: group, cluster, and rows in both."""
    if truth.min() < 0:
        truth, labels = truth[truth >= 0], labels[truth >= 0]
    n_clusters = int(labels.max()) + 1
    # Counting is several times faster than sorting, which matters when each site has its own model.
    if labels.min() >= 0 and (int(truth.max()) + 1) * n_clusters <= len(labels):
        table = np.bincount(truth.astype(np.int64, copy=False) * n_clusters + labels)
        pair = np.flatnonzero(table)
        both = table[pair]
    else:
        group, cluster = _dense(truth), _dense(labels)
        n_clusters = int(cluster.max()) + 1
        pair, both = np.unique(group * n_clusters + cluster, return_counts=True)
    return pair // n_clusters, pair % n_clusters, both.astype(np.float64)


def _dense(labels: np.ndarray) -> np.ndarray:
    """The labels renumbered from 0 without gaps."""
    if labels.min() < 0 or labels.max() > len(labels):
        return np.unique(labels, return_inverse=True)[1]
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _pairs(sizes: np.ndarray) -> float:
    return float(np.sum(sizes * (sizes - 1) / 2))
