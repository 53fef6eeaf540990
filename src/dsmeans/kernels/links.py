"""Which points are next to which."""

import numpy as np

from dsmeans.kernels.columnar import by_column, measure
from dsmeans.kernels.jit import kernel
from dsmeans.kernels.vectors import squared_distance

# A third point lies between two others if its squared distances to them sum to less than this
# share of theirs. At 1 this is Gabriel's graph; a little less keeps the diagonals of a grid.
_BETWEEN = 0.8
_ONE = np.uintp(1)  # unsigned, to spare the check for a negative index


@kernel
def link_neighbours(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's k nearest others, nearest first, and their squared distances: (n, k) each.

    A neighbour with another one in between is at distance infinity.
    """
    n = len(points)
    index, distance = np.zeros((n, k), np.int64), np.zeros((n, k))
    columns = by_column(points)
    squares, nearest, others = np.zeros(columns.shape[1]), np.zeros(k), np.zeros(k, np.int64)
    for a in range(n):
        measure(columns, a, n, squares)
        squares[a] = farthest = np.inf
        for at in range(k):
            nearest[at] = np.inf
        for b in range(n):
            if squares[b] < farthest:
                place = np.uintp(k - 1)
                while place and squares[b] < nearest[place - _ONE]:
                    others[place], nearest[place] = others[place - _ONE], nearest[place - _ONE]
                    place -= _ONE
                others[place], nearest[place] = b, squares[b]
                farthest = nearest[k - 1]
        for at in range(k):
            index[a, at], distance[a, at] = others[at], nearest[at]
        for at in range(k - 1, 0, -1):
            for nearer in range(at):
                onward = squared_distance(points, index[a, nearer], points, index[a, at])
                if distance[a, nearer] + onward < _BETWEEN * distance[a, at]:
                    distance[a, at] = np.inf
                    break
    return index, distance


def nearest_others(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest other one, and its squared distance: (n,) each."""
    index, distance = link_neighbours(points, 1)
    return index[:, 0], distance[:, 0]
