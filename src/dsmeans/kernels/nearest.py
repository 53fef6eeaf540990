"""Nearest-centre search.

Rows are transposed into tiles, so that one vector holds one column of several rows, and two vectors
by four centres of distances stay in registers. A distance is |c|² - 2x·c + |x|² where float32 can
afford that. It takes half the work of summing squared differences, but loses clusters that are
small beside their distance from the origin.
"""

from typing import Any, NamedTuple

import numpy as np

from dsmeans.kernels.jit import frozen, kernel, leaf
from dsmeans.kernels.lanes import (
    DOUBLES,
    LANES,
    add_product,
    add_squared_difference,
    keep_less,
    load,
    load_doubles,
    load_one,
    load_some,
    load_transposed,
    minus,
    per_vector,
    splat,
    store,
    store_as_floats,
    sum_lanes,
    times,
)

TILE = 2 * LANES


class Targets(NamedTuple):
    """Centres to search among, in p adjacent columns of the rows."""

    first_column: int
    origin: np.ndarray  # (p,)
    factor: np.ndarray  # (p,): a row is scaled to (row - origin) * factor
    centers: np.ndarray  # (k, p) float32, scaled
    by_norms: bool  # or by summing squared differences
    bases: np.ndarray  # (k,) float32, where those sums start: at |c|² by norms, and otherwise at 0
    spans: np.ndarray  # run r looks among centers[spans[r] : spans[r + 1]]


@kernel
def search(
    rows: np.ndarray,
    order: np.ndarray,
    runs: np.ndarray,
    targets: tuple[Any, ...],
    index: np.ndarray,
    distance: np.ndarray,
) -> None:
    """Write the nearest centre and its squared distance for rows order[runs[r] : runs[r + 1]].

    `targets` are the fields of `Targets`. The last run and the last span may overshoot. A row that
    is not finite gets an infinite distance.
    """
    first_column, origin, factor, centers, by_norms, bases, spans = targets
    room = np.zeros((centers.shape[1] + 2 * DOUBLES + 2) * TILE, np.float32)
    found, staged, tile = room[: 2 * TILE], room[2 * TILE :], room[(2 + DOUBLES) * TILE :]
    for run in range(len(runs) - 1):
        stop = min(runs[run + 1], len(order))
        for start in range(runs[run], stop, TILE):
            size = min(TILE, stop - start)
            fill_tile(tile, staged, rows, order[start : start + size], first_column, origin, factor)
            last = min(spans[run + 1], len(centers))
            _search_tile(tile, centers, by_norms, bases, spans[run], last, found)
            for r in range(size):
                i = order[np.uintp(start + r)]  # unsigned, to spare the check for a negative index
                distance[i] = abs(found[r]) if abs(found[r]) < np.inf else np.inf
                index[i] = np.int32(found[np.uintp(TILE + r)])


@leaf
def fill_tile(
    tile: np.ndarray,
    staged: np.ndarray,
    rows: np.ndarray,
    members: np.ndarray,
    first_column: int,
    origins: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Scale some rows in float64, and lay them out by column in float32."""
    width = len(origins)
    for j in range(0, width, DOUBLES):
        origin, factor = load_doubles(origins, j, width - j), load_doubles(factors, j, width - j)
        for r in range(len(members)):
            row = load_doubles(rows, members[r] * rows.shape[1] + first_column + j, width - j)
            store_as_floats(staged, r * DOUBLES, times(minus(row, origin), factor))
        for half in range(0, TILE, LANES):
            columns = load_transposed(staged, half * DOUBLES)
            for column in range(DOUBLES):
                store(tile, (j + column) * TILE + half, columns[column])


@leaf
def _search_tile(
    tile: np.ndarray,
    centers: np.ndarray,
    by_norms: bool,
    bases: np.ndarray,
    start: int,
    stop: int,
    found: np.ndarray,
) -> None:
    """Write the tile's least distances to `found`, and then their centres."""
    d = centers.shape[1]
    best0 = best1 = splat(np.float32(np.inf))
    tag0 = tag1 = splat(np.float32(start))
    own0 = own1 = splat(np.float32(0))
    if by_norms:
        for j in range(d):
            x0, x1 = load(tile, j * TILE), load(tile, j * TILE + LANES)
            own0, own1 = add_product(own0, x0, x0), add_product(own1, x1, x1)
            store(tile, j * TILE, times(x0, splat(np.float32(-2))))
            store(tile, j * TILE + LANES, times(x1, splat(np.float32(-2))))
    for p in range(start, stop, 4):
        q, r, s = min(p + 1, stop - 1), min(p + 2, stop - 1), min(p + 3, stop - 1)
        p0 = p1 = load_one(bases, p)
        q0 = q1 = load_one(bases, q)
        r0 = r1 = load_one(bases, r)
        s0 = s1 = load_one(bases, s)
        if by_norms:
            for j in range(d):
                x0, x1 = load(tile, j * TILE), load(tile, j * TILE + LANES)
                c = load_one(centers, p * d + j)
                p0, p1 = add_product(p0, x0, c), add_product(p1, x1, c)
                c = load_one(centers, q * d + j)
                q0, q1 = add_product(q0, x0, c), add_product(q1, x1, c)
                c = load_one(centers, r * d + j)
                r0, r1 = add_product(r0, x0, c), add_product(r1, x1, c)
                c = load_one(centers, s * d + j)
                s0, s1 = add_product(s0, x0, c), add_product(s1, x1, c)
        else:
            for j in range(d):
                x0, x1 = load(tile, j * TILE), load(tile, j * TILE + LANES)
                c = load_one(centers, p * d + j)
                p0, p1 = add_squared_difference(p0, x0, c), add_squared_difference(p1, x1, c)
                c = load_one(centers, q * d + j)
                q0, q1 = add_squared_difference(q0, x0, c), add_squared_difference(q1, x1, c)
                c = load_one(centers, r * d + j)
                r0, r1 = add_squared_difference(r0, x0, c), add_squared_difference(r1, x1, c)
                c = load_one(centers, s * d + j)
                s0, s1 = add_squared_difference(s0, x0, c), add_squared_difference(s1, x1, c)
        c = splat(np.float32(p))
        best0, tag0 = keep_less(best0, tag0, p0, c)
        best1, tag1 = keep_less(best1, tag1, p1, c)
        c = splat(np.float32(q))
        best0, tag0 = keep_less(best0, tag0, q0, c)
        best1, tag1 = keep_less(best1, tag1, q1, c)
        c = splat(np.float32(r))
        best0, tag0 = keep_less(best0, tag0, r0, c)
        best1, tag1 = keep_less(best1, tag1, r1, c)
        c = splat(np.float32(s))
        best0, tag0 = keep_less(best0, tag0, s0, c)
        best1, tag1 = keep_less(best1, tag1, s1, c)
    one = splat(np.float32(1))
    store(found, 0, add_product(best0, own0, one))
    store(found, LANES, add_product(best1, own1, one))
    store(found, TILE, tag0)
    store(found, TILE + LANES, tag1)


@kernel
def label(rows: np.ndarray, targets: tuple[Any, ...]) -> np.ndarray:
    """Each row's nearest centre, in one call. Empty if a row is bad or of another width."""
    n = len(rows) if rows.shape[1] == len(targets[1]) else 0
    order, runs = np.empty(n, np.uint32), np.zeros(2, np.int64)
    index, distance = np.empty(n, np.int32), np.zeros(n, np.float32)
    runs[1] = n
    for i in range(n):
        order[i] = i
    search(frozen(rows), order, runs, targets, index, distance)
    for i in range(n):
        if distance[i] == np.inf:
            return index[:0]
    return index


@kernel
def confirm(
    rows: np.ndarray,
    origin: np.ndarray,
    factor: np.ndarray,
    centers: np.ndarray,
    safe: np.ndarray,
    index: np.ndarray,
    distance: np.ndarray,
) -> np.ndarray:
    """Write the squared distance of each (row - origin) * factor from its centre in `index`.

    All four are of the rows' type. Returns the rows that are not within a centre's `safe` distance.
    """
    unsure, n, d = np.empty(len(rows), np.uint32), 0, rows.shape[1]
    for i in range(len(rows)):
        total = splat(rows.dtype.type(0))
        for j in range(0, d, per_vector(rows)):
            row = minus(load_some(rows, i * d + j, d - j), load_some(origin, j, d - j))
            row = times(row, load_some(factor, j, d - j))
            total = add_squared_difference(total, row, load_some(centers, index[i] * d + j, d - j))
        distance[i] = sum_lanes(total)
    for i in range(len(rows)):
        if not distance[i] < safe[np.uintp(index[i])]:
            unsure[n], n = i, n + 1
    return unsure[:n]
