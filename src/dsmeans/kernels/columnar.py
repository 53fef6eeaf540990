"""Points laid out by column, so that one vector holds several of them however few the columns."""

import numpy as np

from dsmeans.kernels.jit import kernel, leaf
from dsmeans.kernels.lanes import DOUBLES, add_squared_difference, load, load_one, splat, store

# Points that are measured at once: four sums hide the latency of each.
STRIDE = 4 * DOUBLES


@kernel
def by_column(points: np.ndarray) -> np.ndarray:
    """The transpose, with zeros up to a whole STRIDE."""
    n, d = points.shape
    columns = np.zeros((d, n + -n % STRIDE))
    for i in range(n):
        for j in range(d):
            columns[j, i] = points[i, j]
    return columns


@leaf
def measure(columns: np.ndarray, point: int, first: int, n: int, squares: np.ndarray) -> None:
    """Write the squared distances from one point to `first` and on, past n to a whole STRIDE."""
    for start in range(first, n, STRIDE):
        a = b = c = d = splat(0.0)
        for column in range(0, columns.size, columns.shape[1]):
            own, at = load_one(columns, column + point), column + start
            a = add_squared_difference(a, own, load(columns, at))
            b = add_squared_difference(b, own, load(columns, at + DOUBLES))
            c = add_squared_difference(c, own, load(columns, at + 2 * DOUBLES))
            d = add_squared_difference(d, own, load(columns, at + 3 * DOUBLES))
        store(squares, start, a)
        store(squares, start + DOUBLES, b)
        store(squares, start + 2 * DOUBLES, c)
        store(squares, start + 3 * DOUBLES, d)
