"""Sums of rows by label, from which cells are made.

Sums are taken about the first row of each label. So they keep their precision far from the origin,
and a value that all the rows share comes out exactly, with a variance of exactly 0.
"""

import numpy as np

from dsmeans.kernels.jit import frozen, kernel
from dsmeans.kernels.lanes import (
    DOUBLES,
    add_product,
    load,
    load_doubles,
    minus,
    splat,
    store,
    times,
)
from dsmeans.kernels.vectors import padded

# A label's row of sums has three parts: its first row, then the sums of these powers of offsets.
FIRST, SECOND = 1, 2


def make_sums(k: int, d: int) -> np.ndarray:
    """Zeros for k labels, in whole vectors that do not straddle cache lines."""
    width = padded(d)
    room = np.zeros(k * 3 * width + DOUBLES)
    start = -(room.__array_interface__["data"][0] // room.itemsize) % DOUBLES
    return room[start : start + k * 3 * width].reshape(k, 3 * width)


@kernel
def accumulate(
    rows: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
    labels: np.ndarray,
    count: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add rows to `count` (k,) and `sums` from `make_sums`, skipping those with a negative label.

    Empty `weights` stand for ones, and empty `variances` for zeros.
    """
    (n, d), width = rows.shape, sums.shape[1] // 3
    for i in range(n):
        if labels[i] < 0:
            continue
        k = np.uintp(labels[i])
        weight = weights[i] if len(weights) else 1.0
        anchor = labels[i] * 3 * width
        if count[k] == 0:
            for j in range(0, d, DOUBLES):
                store(sums, anchor + j, load_doubles(rows, i * d + j, d - j))
        count[k] += weight
        for j in range(0, d, DOUBLES):
            first, second = anchor + FIRST * width + j, anchor + SECOND * width + j
            offset = minus(load_doubles(rows, i * d + j, d - j), load(sums, anchor + j))
            squares = add_product(load(sums, second), times(offset, splat(weight)), offset)
            if len(variances):
                squares = add_product(
                    squares, load_doubles(variances, i * d + j, d - j), splat(weight)
                )
            store(sums, first, add_product(load(sums, first), offset, splat(weight)))
            store(sums, second, squares)


@kernel
def moments(count: np.ndarray, sums: np.ndarray, d: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean and variance, (k, d) each. Both are 0 for a label with no rows."""
    k, width = len(count), sums.shape[1] // 3
    mean, variance = np.zeros((k, d)), np.zeros((k, d))
    for i in range(k):
        if count[i] > 0:
            for j in range(d):
                shift = sums[i, np.uintp(FIRST * width + j)] / count[i]
                squares = sums[i, np.uintp(SECOND * width + j)] / count[i]
                mean[i, j], variance[i, j] = sums[i, j] + shift, max(squares - shift * shift, 0.0)
    return mean, variance


@kernel
def merge(
    count: np.ndarray, mean: np.ndarray, variance: np.ndarray, labels: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count, mean and variance of the cells of each of k labels."""
    d = mean.shape[1]
    total, sums = np.zeros(k), np.zeros((k, 3 * padded(d)))
    accumulate(frozen(mean), count, variance, labels, total, sums)
    merged = moments(total, sums, d)
    return total, merged[0], merged[1]


@kernel
def mark_far(
    labels: np.ndarray, distance: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`labels` with -1 wherever the distance is beyond that label's reach, and those positions."""
    near, far, n = np.empty(len(labels), np.int32), np.empty(len(labels), np.uint32), 0
    for i in range(len(labels)):
        near[i] = labels[i]
        if not distance[i] <= reach[np.uintp(labels[i])]:
            near[i], far[n] = -1, i
            n += 1
    return near, far[:n]
