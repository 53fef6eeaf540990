"""Whether two neighbouring groups are parted: seen as wholes, and where they touch.

One axis serves for two convex groups. Curved ones fool it both ways: two halves of an arc show a
valley, and two nested rings show none. So the places where the groups touch have a say too.
"""

from typing import NamedTuple

import numpy as np

from dsmeans.kernels.jit import indices, leaf, step
from dsmeans.kernels.valley import Space, find_valley
from dsmeans.kernels.vectors import assign, blend, squared_distance

# Two equal Gaussians 2.8 deviations apart have a valley this deep.
MAX_RATIO = 0.8
# A flat or Gaussian cloud that 2-means cuts in two passes this deviance about once in 100 times.
MIN_DEVIANCE = 13.0
_FREE_PLACES = 25.0
# A gap where groups touch must be nearly empty, and surer, as so many places are looked at.
_GAP_RATIO = 0.3
_GAP_DEVIANCE = 20.0
_CONTACTS = 3
_CLOSE_DEVIANCE = 17.0  # for a gap seen on a second look at a doubtful valley
_GAP_IN_RIDGE = 0.7  # the evidence for a gap at which a ridge does not count
# A gap with this much evidence, and this empty, is remembered.
_LASTING = 1.5
_LASTING_RATIO = 0.2
# Inside one of X-Means' clusters, where BIC saw nothing to part, a valley must be surer.
_UNSEEN_CAUTION = 1.7
# A shallow one there may be a waist that other groups fill, unless these two hold most of its rows.
_WAIST_RATIO = 0.5
_MOST = 0.7
# A ridge joins two groups if it keeps this share of the lower peak's density, counted in balls
# whose radius is the second share of the distance between the groups.
_RIDGE = 0.75
_RIDGE_RADIUS = 0.3
_RIDGE_MIN_ROWS = 4.0
# Evidence above this is worth a second look, once both groups have grown.
DOUBTFUL = 0.5
(_ZERO,) = indices(1)


class Pieces(NamedTuple):
    """Small sets of cells, which move between groups whole."""

    order: np.ndarray  # piece p holds the cells order[runs[p] : runs[p + 1]]
    runs: np.ndarray
    center: np.ndarray
    room: np.ndarray  # spread per row: low where rows are dense
    links: np.ndarray  # (l, 2) pieces that are next to each other, the nearest first
    group: np.ndarray
    component: np.ndarray  # for each group, the X-Means cluster that it began in
    component_rows: np.ndarray
    n_rows: float


@step
def evidence(
    space: Space, pieces: Pieces, a: int, b: int, centers: np.ndarray, rows: np.ndarray
) -> tuple[float, bool, int]:
    """The evidence that groups a and b are parted, where 1 is enough.

    Also whether the gap is so clear that it stays whatever the groups grow into, and the number
    of cells looked at. The last row of `centers` is scratch.
    """
    n_a = _gather(space, pieces, a, _ZERO, np.inf, _ZERO)
    n = _gather(space, pieces, b, _ZERO, np.inf, n_a)
    ratio, deviance, position = find_valley(space, n_a, n)
    unseen = pieces.component[a] == pieces.component[b]
    caution = _UNSEEN_CAUTION if unseen else 1.0
    # The smaller a group, the more places there were for chance to make one.
    places = pieces.n_rows / min(rows[a], rows[b]) / _FREE_PLACES
    caution += 2 * np.log(max(places, 1.0)) / MIN_DEVIANCE
    # With fewer rows than columns, some axis flatters any two groups.
    needed = caution * min(1 + 0.5 * max(space.mean.shape[1] - 2, 0) / min(rows[a], rows[b]), 3.0)
    whole = deviance / (MIN_DEVIANCE * needed) if ratio <= MAX_RATIO else 0.0
    most = rows[a] + rows[b] > _MOST * pieces.component_rows[pieces.component[a]]
    if whole >= 1 and unseen and ratio > _WAIST_RATIO and not most:
        return 1 - ratio / 4, False, n
    if whole >= 1 and not _has_ridge(space, pieces, n, a, b, centers, ratio):
        return whole, whole >= _LASTING and ratio <= _LASTING_RATIO, n
    has_ridge = whole >= 1
    if not has_ridge and whole >= DOUBTFUL / 2:
        whole = max(whole, _look_closer(space, n_a, n, position) / needed)
        if whole >= 1:
            return whole, False, n
    gap = _gap_at_contacts(space, pieces, n, a, b)
    if has_ridge:
        return whole if gap >= _GAP_IN_RIDGE else (1 + DOUBTFUL) / 2, False, n
    return max(whole, gap / caution), False, n


@step
def _look_closer(space: Space, n_a: int, n: int, position: float) -> float:
    """The evidence for a gap from the members near a valley. Far ones may have tilted the axis."""
    near = near_a = _ZERO
    for at in range(n):
        if abs(space.along[at] - position) < 0.5:
            space.members[near] = space.members[at]
            near, near_a = near + 1, near_a + (at < n_a)
    if not 0 < near_a < near:
        return 0.0
    ratio, deviance, _ = find_valley(space, near_a, near)
    return deviance / _CLOSE_DEVIANCE * (ratio <= _GAP_RATIO)


@leaf
def joins(pieces: Pieces, link: int, a: int, b: int) -> bool:
    p, q = pieces.group[pieces.links[link, 0]], pieces.group[pieces.links[link, 1]]
    return (p == a and q == b) or (p == b and q == a)


@leaf
def _gather(space: Space, pieces: Pieces, group: int, near: int, within: float, n: int) -> int:
    """Add to the n members a group's cells, by pieces `within` a squared distance of `near`."""
    for piece in range(len(pieces.group)):
        if pieces.group[piece] == group and (
            within == np.inf
            or squared_distance(pieces.center, piece, pieces.center, near) <= within
        ):
            for at in range(pieces.runs[piece], pieces.runs[piece + 1]):
                space.members[n] = pieces.order[at]
                n += 1
    return n


@step
def _gap_at_contacts(space: Space, pieces: Pieces, n_whole: int, a: int, b: int) -> float:
    """The least evidence for a gap among the places where the groups come closest."""
    least, tried = np.inf, 0
    for link in range(len(pieces.links)):
        if joins(pieces, link, a, b):
            p, q = pieces.links[link, 0], pieces.links[link, 1]
            within = squared_distance(pieces.center, p, pieces.center, q)
            n_p = _gather(space, pieces, pieces.group[p], p, within, _ZERO)
            n = _gather(space, pieces, pieces.group[q], q, within, n_p)
            if n == n_whole:
                return 0.0
            ratio, deviance, _ = find_valley(space, n_p, n)
            least, tried = min(least, deviance / _GAP_DEVIANCE * (ratio <= _GAP_RATIO)), tried + 1
            if least < DOUBTFUL or tried == _CONTACTS:
                break
    return least


@leaf
def _has_ridge(
    space: Space, pieces: Pieces, n: int, a: int, b: int, centers: np.ndarray, ratio: float
) -> bool:
    """Whether the groups meet somewhere far denser than their valley on the axis suggests.

    In many dimensions the balls are empty, and the answer is no.
    """
    within = _RIDGE_RADIUS**2 * squared_distance(centers, a, centers, b)
    peak = np.inf
    for group in (a, b):
        central, tightest, nearest = _ZERO, _ZERO - 1, np.inf
        for piece in range(len(pieces.group)):
            if pieces.group[piece] == group:
                distance = squared_distance(pieces.center, piece, centers, group)
                if distance < nearest:
                    central, nearest = piece, distance
                if tightest < 0 or pieces.room[piece] < pieces.room[tightest]:
                    tightest = piece
        height = 0.0
        for piece in (central, tightest):
            height = max(height, _density(space, n, pieces.center, piece, within))
        peak = min(peak, height)
    if peak < _RIDGE_MIN_ROWS or ratio < _GAP_RATIO / 10:
        return False
    needed, tried, spot = peak * max(_RIDGE, ratio / MAX_RATIO), 0, len(centers) - 1
    for link in range(len(pieces.links)):
        if tried < _CONTACTS and joins(pieces, link, a, b):
            saddle, tried = np.inf, tried + 1
            for quarter in range(5):
                assign(centers, spot, quarter / 4, pieces.center, pieces.links[link, 0])
                blend(centers, spot, 1.0, 1 - quarter / 4, pieces.center, pieces.links[link, 1])
                saddle = min(saddle, _density(space, n, centers, spot, within))
            if saddle > needed:
                return True
    return False


@leaf
def _density(space: Space, n: int, points: np.ndarray, at: int, within: float) -> float:
    """The rows of the n members in a soft-edged ball about points[at]."""
    total = 0.0
    for member in range(n):
        i = space.members[member]
        distance = squared_distance(space.mean, i, points, at) + space.spread[i]
        total += space.cell_rows[i] * max(1 - distance / within, 0.0) ** 2
    return total
