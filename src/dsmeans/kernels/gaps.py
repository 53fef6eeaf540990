"""Rows with gaps: the nearest centre by the values that a row has, and sums of those values."""

from typing import Any

import numpy as np

from dsmeans.kernels.jit import kernel, leaf, signed
from dsmeans.kernels.lanes import (
    DOUBLES,
    LANES,
    add_product,
    divide,
    keep_less,
    load,
    load_one,
    load_row,
    minus,
    plus,
    splat,
    store,
    sum_lanes,
    times,
    where_number,
)
from dsmeans.kernels.nearest import TILE, fill_tile
from dsmeans.kernels.vectors import padded

_LARGEST = np.finfo(np.float32).max


@kernel
def nearest_by_seen(
    rows: np.ndarray,
    order: np.ndarray,
    origin: np.ndarray,
    factor: np.ndarray,
    points: np.ndarray,
    variances: np.ndarray,
    n_among: int,
    index: np.ndarray,
    distance: np.ndarray,
) -> None:
    """For the rows `order`, write the nearest of the scaled float32 `points`, and its distance².

    A gap has no say in which is nearest, and adds that point's variance to the distance.
    The distance of a row with no value is NaN. Each few rows look among the next `n_among` points.
    """
    d = rows.shape[1]
    room = np.zeros((2 * d + 2 * DOUBLES + 3) * TILE, np.float32)
    found, seen, staged = room[: 3 * TILE], room[3 * TILE :], room[(3 + d) * TILE :]
    tile = staged[DOUBLES * TILE :]
    for start in range(0, len(order), TILE):
        members, first = order[start : start + TILE], start // TILE % (len(points) // n_among)
        among = points[first * n_among : (first + 1) * n_among]
        fill_tile(tile, staged, rows, members, signed(0), origin, factor)
        for half in range(0, TILE, LANES):
            store(found, 2 * TILE + half, _mark_seen(tile[half:], seen[half:], d))
            _search_half(tile[half:], seen[half:], among, found[half:])
        for r in range(len(members)):
            i, best = signed(members[r]), first * n_among + int(found[np.uintp(TILE + r)])
            unseen = splat(0.0)
            for j in range(0, d if len(variances) else 0, DOUBLES):
                variance = load_row(variances, best, j)
                unseen = plus(unseen, minus(variance, where_number(load_row(rows, i, j), variance)))
            total = found[r] + sum_lanes(unseen) if found[np.uintp(2 * TILE + r)] else np.nan
            index[np.uintp(i)], distance[np.uintp(i)] = best, total


@kernel
def squares_by_seen(
    rows: np.ndarray,
    origin: np.ndarray,
    factor: np.ndarray,
    points: np.ndarray,
    variance: np.ndarray,
    spans: np.ndarray,
) -> np.ndarray:
    """(g, n and some more): each row's squared distance from the nearest of each span of `points`.

    A gap adds its column's `variance`, and a row with no value gets NaN.
    """
    n, d = rows.shape
    order, width = np.arange(n), n + -n % TILE
    squares = np.empty((len(spans) - 1, width), np.float32)
    room = np.zeros((2 * d + 2 * DOUBLES) * TILE, np.float32)
    seen, staged, tile = room, room[d * TILE :], room[(d + DOUBLES) * TILE :]
    one = splat(np.float32(1))
    for start in range(0, width, TILE):
        fill_tile(tile, staged, rows, order[start : start + TILE], signed(0), origin, factor)
        for half in range(0, TILE, LANES):
            n_seen = _mark_seen(tile[half:], seen[half:], d)
            unseen = minus(divide(n_seen, n_seen), one)  # 0, or NaN
            for j in range(d):
                is_gap = minus(one, load(seen, j * TILE + half))
                unseen = add_product(unseen, is_gap, load_one(variance, j))
            for g in range(len(squares)):
                best = splat(_LARGEST)
                for p in range(spans[g], spans[g + 1]):
                    total = splat(np.float32(0))
                    for j in range(d):
                        at, point = j * TILE + half, load_one(points, p * d + j)
                        gap = add_product(load(tile, at), load(seen, at), point)
                        total = add_product(total, gap, gap)
                    best = keep_less(best, best, total, total)[0]
                store(squares, g * width + start + half, plus(best, unseen))
    return squares


@leaf
def _mark_seen(tile: np.ndarray, seen: np.ndarray, d: int) -> Any:
    """Negate LANES rows, with 0 for a gap, and write 1 to `seen` for a value. Gives their count."""
    nothing, one = splat(np.float32(0)), splat(np.float32(1))
    n_seen = nothing
    for at in range(0, d * TILE, TILE):
        negated = minus(nothing, load(tile, at))
        is_seen = where_number(negated, one)
        store(tile, at, where_number(negated, negated))
        store(seen, at, is_seen)
        n_seen = plus(n_seen, is_seen)
    return n_seen


@leaf
def _search_half(tile: np.ndarray, seen: np.ndarray, points: np.ndarray, found: np.ndarray) -> None:
    """Write the least distances of LANES marked rows to `found`, and then their points."""
    k, d = points.shape
    tag = nothing = splat(np.float32(0))
    best = splat(np.float32(np.inf))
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
