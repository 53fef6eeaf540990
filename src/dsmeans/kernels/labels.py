"""Counting, sorting and renumbering by int32 labels."""

import numpy as np

from dsmeans.kernels.jit import kernel


@kernel
def count_labels(labels: np.ndarray) -> int:
    """One more than the highest label."""
    highest = np.int32(-1)
    for i in range(len(labels)):
        highest = labels[i] if labels[i] > highest else highest
    return int(highest) + 1


@kernel
def close_gaps(labels: np.ndarray) -> np.ndarray:
    """Labels 0, 1, 2... without gaps, in the same order. Negative ones become -1."""
    rank, closed = np.zeros(count_labels(labels) + 1, np.int64), np.empty(len(labels), np.int32)
    for i in range(len(labels)):
        rank[max(labels[i] + 1, 0)] = 1
    rank[0] = -1
    for label in range(1, len(rank)):
        rank[label] += rank[label - 1]
    for i in range(len(labels)):
        closed[i] = rank[max(labels[i] + 1, 0)]
    return closed


@kernel
def sort_by_label(labels: np.ndarray, n_labels: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable `order` of the items, in which label r fills order[runs[r] : runs[r + 1]]."""
    runs = np.zeros(n_labels + 2, np.int64)
    for i in range(len(labels)):
        runs[labels[i] + 2] += 1
    for label in range(n_labels):
        runs[label + 2] += runs[label + 1]
    order = np.empty(len(labels), np.uint32)
    for i in range(len(labels)):
        order[runs[labels[i] + 1]] = i
        runs[labels[i] + 1] += 1
    return order, runs[:-1]
