"""Merging neighbouring groups, the nearest first, wherever nothing parts them."""

import numpy as np

from dsmeans.kernels.jit import kernel, leaf
from dsmeans.kernels.parting import DOUBTFUL, MAX_RATIO, MIN_DEVIANCE, Pieces, evidence, joins
from dsmeans.kernels.valley import Space, find_valley
from dsmeans.kernels.vectors import blend, squared_distance

STRAY = -1
# Above every squared distance, so that doubtful pairs come after all the others.
_DEFERRED = 1e200


@kernel
def merge_groups(
    space: Space,
    pieces: Pieces,
    rows: np.ndarray,
    centers: np.ndarray,
    spread: np.ndarray,
    max_stray_rows: float,
) -> int:
    """Update `pieces.group`, and return the number of cells looked at.

    `rows`, `centers` (padded, with a spare row) and `spread` describe the groups, and are spoilt.
    """
    links, group = pieces.links, pieces.group
    turn, severed = np.zeros(len(links)), np.zeros(len(links), np.bool_)
    for link in range(len(links)):
        turn[link] = _turn(centers, group[links[link, 0]], group[links[link, 1]])
    visits = 0
    while True:
        first, soonest = 0, np.inf
        for link in range(len(links)):
            if turn[link] < soonest:
                first, soonest = link, turn[link]
        if soonest == np.inf:
            return visits
        a, b = group[links[first, 0]], group[links[first, 1]]
        if rows[a] < rows[b]:
            a, b = b, a
        found, lasting = 0.0, False
        if soonest < _DEFERRED:
            found, lasting, looked_at = evidence(space, pieces, a, b, centers, rows)
            visits += looked_at

        gap, into = squared_distance(centers, a, centers, b), a
        if rows[b] <= min(max_stray_rows, rows[a] / 2) and _is_stray(
            gap, spread[a], spread[b], found
        ):
            into = STRAY
        elif found >= DOUBTFUL:
            for link in range(len(links)):
                if joins(pieces, link, a, b):
                    turn[link] = np.inf if found >= 1 else _DEFERRED * (1 + found)
                    severed[link] |= lasting
            continue
        else:
            share = rows[b] / (rows[a] + rows[b])
            spread[a] += share * (spread[b] - spread[a] + (1 - share) * gap)
            blend(centers, a, 1 - share, share, centers, b)
            rows[a] += rows[b]
        for piece in range(len(group)):
            if group[piece] == b:
                group[piece] = into
        # A group that has changed is tested against all its neighbours again.
        for link in range(len(links)):
            p, q = group[links[link, 0]], group[links[link, 1]]
            if p == into or q == into:
                turn[link] = np.inf if severed[link] else _turn(centers, p, q)


@leaf
def _turn(centers: np.ndarray, a: int, b: int) -> float:
    if a == b or min(a, b) == STRAY:
        return np.inf
    return squared_distance(centers, a, centers, b)


@leaf
def _is_stray(gap: float, spread: float, own_spread: float, found: float) -> bool:
    """Whether a few rows are neither a cluster nor a part of their large neighbour.

    They may be scattered: four times as wide as it, and not four of their own widths from it. Or
    they are ten of its widths away, and too few to show a valley.
    """
    scattered = own_spread > 16 * spread and 16 * own_spread > gap
    return scattered or (found < 1 and gap > 100 * spread)


@kernel
def move_borders(
    space: Space,
    order: np.ndarray,
    runs: np.ndarray,
    pairs: np.ndarray,
    movable: np.ndarray,
    labels: np.ndarray,
) -> None:
    """For each pair of groups, put `movable` cells on their own side of the valley between them."""
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        n_a = runs[a + 1] - runs[a]
        n = n_a + runs[b + 1] - runs[b]
        for at in range(n):
            space.members[at] = order[runs[a] + at if at < n_a else runs[b] + at - n_a]
        ratio, deviance, position = find_valley(space, n_a, n)
        if ratio <= MAX_RATIO and deviance >= MIN_DEVIANCE:
            for at in range(n):
                if movable[space.members[at]] and (at < n_a) == (space.along[at] > position):
                    labels[space.members[at]] = b if at < n_a else a
