"""Rows with gaps: the nearest centre by the values that a row has, and sums of those values."""

import numpy as np

from dsmeans.kernels.jit import kernel

# Rows are turned into columns this many at a time, so that the loops over them vectorize.
_TILE = 128


@kernel
def nearest_by_seen(
    rows: np.ndarray,
    origin: np.ndarray,
    unit: np.ndarray,
    points: np.ndarray,
    variances: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
) -> None:
    """Write each row's nearest of the scaled float32 `points`, and its squared scaled distance.

    A gap has no say in which is nearest, and adds that point's variance to the distance.
    The distance of a row with no value is NaN.
    """
    n, d = rows.shape
    values, seen = np.zeros((d, _TILE), np.float32), np.zeros((d, _TILE), np.float32)
    squares, least = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    best, factor = np.zeros(_TILE, np.int32), 1 / unit
    for first in range(0, n, _TILE):
        tile = rows[first : first + _TILE]
        for j in range(d):
            for i in range(len(tile)):
                values[j, i] = (tile[i, j] - origin[j]) * factor[j]
            for i in range(_TILE):
                is_seen = values[j, i] == values[j, i]
                seen[j, i] = np.float32(is_seen)
                values[j, i] = values[j, i] if is_seen else np.float32(0)
        least[:] = np.inf
        for c in range(len(points)):
            squares[:] = 0
            for j in range(d):
                point = points[c, j]
                for i in range(_TILE):
                    offset = values[j, i] - seen[j, i] * point
                    squares[i] += offset * offset
            for i in range(_TILE):
                best[i] = np.int32(c) if squares[i] < least[i] else best[i]
                least[i] = squares[i] if squares[i] < least[i] else least[i]
        for i in range(len(tile)):
            own, unseen, n_seen = variances[best[i]], np.float32(0), np.float32(0)
            for j in range(d):
                unseen += (np.float32(1) - seen[j, i]) * own[j]
                n_seen += seen[j, i]
            index[first + i] = best[i]
            distance[first + i] = least[i] + unseen if n_seen else np.nan


@kernel
def sum_seen(
    rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, origins: np.ndarray
) -> np.ndarray:
    """(k, 3, d): the sums of 1, u and u² over seen values, where u is taken from a label's origin.

    Rows with a negative label are left out. Empty `weights` are all 1.
    """
    sums = np.zeros((len(origins), 3, rows.shape[1]))
    for i in range(len(rows)):
        if labels[i] >= 0:
            own, origin = sums[labels[i]], origins[labels[i]]
            weight = weights[i] if len(weights) else 1.0
            for j in range(rows.shape[1]):
                offset = rows[i, j] - origin[j]
                is_seen = offset == offset
                offset = offset if is_seen else 0.0
                own[0, j] += weight * is_seen
                own[1, j] += weight * offset
                own[2, j] += weight * offset * offset
    return sums
