"""Which points are next to which."""

import numpy as np

from dsmeans.kernels.columnar import STRIDE, by_column, measure
from dsmeans.kernels.jit import kernel, unsigned

_ONE = unsigned(1)


def neighbours(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's k nearest others, nearest first, and their squared distances: (n, k) each."""
    order = points[:, 0].argsort(kind="stable")
    index, distance = sweep(points.take(order, axis=0), k)
    back = order.argsort()
    return order.take(index.take(back, axis=0)), distance.take(back, axis=0)


def nearest_others(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest other one, and its squared distance: (n,) each."""
    index, distance = neighbours(points, 1)
    return index[:, 0], distance[:, 0]


@kernel
def sweep(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours` of points that ascend in their first column, which bounds the search."""
    n = len(points)
    index, distance = np.zeros((n, k), np.int64), np.zeros((n, k))
    columns = by_column(points)
    squares = np.zeros(columns.shape[1])
    for a in range(n):
        for at in range(k):
            distance[a, at] = farthest = np.inf
        left = right = a - a % STRIDE
        while True:
            behind = points[a, 0] - points[left - 1, 0] if left else np.inf
            ahead = max(points[right, 0] - points[a, 0], 0.0) if right < n else np.inf
            if not min(behind, ahead) ** 2 < farthest:
                break
            start = left - STRIDE if behind < ahead else right
            left, right = min(left, start), max(right, start + STRIDE)
            measure(columns, a, start, start + STRIDE, squares)
            squares[a] = np.inf
            for b in range(unsigned(start), unsigned(min(start + STRIDE, n))):
                if squares[b] < farthest:
                    at = unsigned(k - 1)
                    while at and squares[b] < distance[a, at - _ONE]:
                        index[a, at], distance[a, at] = index[a, at - _ONE], distance[a, at - _ONE]
                        at -= _ONE
                    index[a, at], distance[a, at] = b, squares[b]
                    farthest = distance[a, k - 1]
    return index, distance
