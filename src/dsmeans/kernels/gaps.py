"""Rows with gaps: the nearest centre by the values that a row has, and sums of those values."""

import numpy as np

from dsmeans.kernels.jit import kernel, leaf, signed
from dsmeans.kernels.lanes import (
    DOUBLES,
    LANES,
    add_product,
    keep_less,
    load,
    load_one,
    load_row,
    minus,
    plus,
    splat,
    store,
    times,
    where_number,
)
from dsmeans.kernels.nearest import TILE, fill_tile
from dsmeans.kernels.vectors import padded


@kernel
def nearest_by_seen(
    rows: np.ndarray,
    order: np.ndarray,
    origin: np.ndarray,
    factor: np.ndarray,
    points: np.ndarray,
    variances: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
) -> None:
    """For the rows `order`, write the nearest of the scaled float32 `points`, and its distance².

    A gap has no say in which is nearest, and adds that point's variance to the distance.
    The distance of a row with no value is NaN.
    """
    d = rows.shape[1]
    room = np.zeros((2 * d + 2 * DOUBLES + 3) * TILE, np.float32)
    found, seen, staged = room[: 3 * TILE], room[3 * TILE :], room[(3 + d) * TILE :]
    tile = staged[DOUBLES * TILE :]
    for start in range(0, len(order), TILE):
        members = order[start : start + TILE]
        fill_tile(tile, staged, rows, members, signed(0), origin, factor)
        for half in range(0, TILE, LANES):
            _search_half(tile[half:], seen[half:], points, found[half:])
        for r in range(len(members)):
            best, unseen = np.uintp(found[np.uintp(TILE + r)]), np.float32(0)
            for j in range(d):
                unseen += (np.float32(1) - seen[np.uintp(j * TILE + r)]) * variances[best, j]
            index[members[r]] = best
            distance[members[r]] = found[r] + unseen if found[np.uintp(2 * TILE + r)] else np.nan


@leaf
def _search_half(tile: np.ndarray, seen: np.ndarray, points: np.ndarray, found: np.ndarray) -> None:
    """Write the least distances of LANES rows to `found`, then their points, then their values."""
    k, d = points.shape
    nothing, one, best = splat(np.float32(0)), splat(np.float32(1)), splat(np.float32(np.inf))
    tag = n_seen = nothing
    for at in range(0, d * TILE, TILE):
        negated = minus(nothing, load(tile, at))
        is_seen = where_number(negated, one)
        store(tile, at, where_number(negated, negated))
        store(seen, at, is_seen)
        n_seen = plus(n_seen, is_seen)
    for p in range(0, k, 4):
        q, r, s = min(p + 1, k - 1), min(p + 2, k - 1), min(p + 3, k - 1)
        to_p = to_q = to_r = to_s = nothing
        for j in range(d):
            negated, is_seen = load(tile, j * TILE), load(seen, j * TILE)
            gap = add_product(negated, is_seen, load_one(points, p * d + j))
            to_p = add_product(to_p, gap, gap)
            gap = add_product(negated, is_seen, load_one(points, q * d + j))
            to_q = add_product(to_q, gap, gap)
            gap = add_product(negated, is_seen, load_one(points, r * d + j))
            to_r = add_product(to_r, gap, gap)
            gap = add_product(negated, is_seen, load_one(points, s * d + j))
            to_s = add_product(to_s, gap, gap)
        best, tag = keep_less(best, tag, to_p, splat(np.float32(p)))
        best, tag = keep_less(best, tag, to_q, splat(np.float32(q)))
        best, tag = keep_less(best, tag, to_r, splat(np.float32(r)))
        best, tag = keep_less(best, tag, to_s, splat(np.float32(s)))
    store(found, 0, best)
    store(found, TILE, tag)
    store(found, 2 * TILE, n_seen)


@kernel
def sum_seen(
    rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, origins: np.ndarray
) -> np.ndarray:
    """(k, 3, d): the sums of 1, u and u² over seen values, where u is taken from a label's origin.

    Rows with a negative label are left out.
    """
    d, width = rows.shape[1], padded(rows.shape[1])
    sums = np.zeros((len(origins), 3, width))
    for i in range(len(rows)):
        if labels[i] < 0:
            continue
        weight = splat(weights[i])
        for j in range(0, d, DOUBLES):
            offset = minus(load_row(rows, i, j), load_row(origins, labels[i], j))
            seen, offset = where_number(offset, weight), where_number(offset, offset)
            at = labels[i] * 3 * width + j
            store(sums, at, plus(load(sums, at), seen))
            store(sums, at + width, add_product(load(sums, at + width), seen, offset))
            squares = add_product(load(sums, at + 2 * width), times(seen, offset), offset)
            store(sums, at + 2 * width, squares)
    return sums[:, :, :d]
