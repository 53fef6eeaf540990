"""Arithmetic on rows of matrices, for other kernels. Indexing spares them the cost of views.

The loops are written in lanes, because LLVM's own vectorized ones take long to compile and to
enter. A matrix that is written to must be `padded`.
"""

import numpy as np
from numba.extending import register_jitable

from dsmeans.kernels.jit import leaf
from dsmeans.kernels.lanes import (
    DOUBLES,
    add_product,
    add_squared_difference,
    load_row,
    splat,
    store,
    sum_lanes,
    times,
)

# Rows that are summed in registers, between two visits to the total.
_BATCH = 16


@register_jitable
def padded(n: int) -> int:
    """The length that holds n values in whole vectors. Python may call this too."""
    return n + -n % DOUBLES


@leaf
def squared_distance(a: np.ndarray, i: int, b: np.ndarray, k: int) -> float:
    """|a[i] - b[k]|²."""
    total = splat(0.0)
    for j in range(0, a.shape[1], DOUBLES):
        total = add_squared_difference(total, load_row(a, i, j), load_row(b, k, j))
    return sum_lanes(total)


@leaf
def dot(a: np.ndarray, i: int, b: np.ndarray, k: int) -> float:
    """a[i] · b[k]."""
    total = splat(0.0)
    for j in range(0, a.shape[1], DOUBLES):
        total = add_product(total, load_row(a, i, j), load_row(b, k, j))
    return sum_lanes(total)


@leaf
def assign(a: np.ndarray, i: int, factor: float, b: np.ndarray, k: int) -> None:
    """a[i] = factor * b[k]."""
    for j in range(0, a.shape[1], DOUBLES):
        store(a, i * a.shape[1] + j, times(splat(factor), load_row(b, k, j)))


@leaf
def blend(a: np.ndarray, i: int, keep: float, factor: float, b: np.ndarray, k: int) -> None:
    """a[i] = keep * a[i] + factor * b[k]."""
    for j in range(0, a.shape[1], DOUBLES):
        kept = times(splat(keep), load_row(a, i, j))
        store(a, i * a.shape[1] + j, add_product(kept, splat(factor), load_row(b, k, j)))


@leaf
def multiply(a: np.ndarray, i: int, k: int, m: int) -> None:
    """a[i] = a[k] * a[m]."""
    for j in range(0, a.shape[1], DOUBLES):
        store(a, i * a.shape[1] + j, times(load_row(a, k, j), load_row(a, m, j)))


@leaf
def mean_of(
    a: np.ndarray, i: int, points: np.ndarray, weights: np.ndarray, members: np.ndarray
) -> float:
    """a[i] = the weighted mean of points[members]. Returns their weight."""
    weight = 0.0
    for start in range(0, len(members), _BATCH):
        for j in range(0, a.shape[1], DOUBLES):
            total, batch_weight = load_row(a, i, j) if start else splat(0.0), 0.0
            for at in range(start, min(start + _BATCH, len(members))):
                member = members[np.uintp(at)]
                total = add_product(total, splat(weights[member]), load_row(points, member, j))
                batch_weight += weights[member]
            store(a, i * a.shape[1] + j, total)
        weight += batch_weight
    assign(a, i, 1 / weight, a, i)
    return weight
