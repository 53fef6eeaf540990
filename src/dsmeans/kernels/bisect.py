"""Top-down partition of weighted points by 2-means, the most rewarding cut first."""

import numpy as np

from dsmeans.kernels.jit import indices, kernel, leaf, step
from dsmeans.kernels.vectors import assign, blend, dot, mean_of, padded, squared_distance

# Rows of the scratch matrix.
_MEAN, _AXIS = indices(2)
# A squared distance of this many times a part's total variance is far: 4 standard deviations.
_FAR = 16.0
_FEW_ROWS = 12.0


@kernel
def bisect(
    points: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    spreads: np.ndarray,
    order: np.ndarray,
    runs: np.ndarray,
    max_parts: int,
    min_rows: float,
    iterations: int,
) -> tuple[np.ndarray, int]:
    """Each point's part, and the number of distances computed.

    The first parts are order[runs[r] : runs[r + 1]]; each cut adds the next label. Cuts lower the
    sum of squares under `weights`. Point i stands for rows[i] rows of total variance spreads[i],
    and a cut leaves fewer than `min_rows` on one side only if those lie far from the others.
    """
    m, d = points.shape
    scratch, spare = np.zeros((2, padded(d))), np.zeros(m, np.uint32)
    start, stop = np.zeros(max_parts, np.int64), np.zeros(max_parts, np.int64)
    middle, gain = np.zeros(max_parts, np.int64), np.zeros(max_parts)
    bracket = np.zeros(2 * max_parts, np.int64)
    for part in range(max_parts):
        bracket[max_parts + part] = part
    for node in range(max_parts - 1, 0, -1):
        bracket[node] = bracket[2 * node]
    parts, planned, visits, cut = len(runs) - 1, 0, 0, -1
    for part in range(parts):
        start[part], stop[part] = runs[part], runs[part + 1]
    while parts < max_parts:
        if cut >= 0 or planned < parts:
            part = cut if cut >= 0 else planned
            planned, cut = planned + (cut < 0), -1
            members = order[start[part] : stop[part]]
            gain[part], near, passes = _halve(points, weights, members, iterations, scratch, spare)
            if (
                min_rows > 0
                and gain[part] > 0
                and _too_small(points, rows, spreads, members, near, min_rows, scratch)
            ):
                gain[part] = 0.0
            middle[part] = start[part] + near
            visits += passes * len(members)
            _replay(bracket, gain, part)
            continue
        cut = bracket[1]
        if gain[cut] <= 0:
            break
        start[parts], stop[parts], stop[cut] = middle[cut], stop[cut], middle[cut]
        parts += 1
    labels = np.empty(m, np.int32)
    for part in range(parts):
        for at in range(start[part], stop[part]):
            labels[order[at]] = part
    return labels, visits


@leaf
def _replay(bracket: np.ndarray, gain: np.ndarray, part: int) -> None:
    """Update a knock-out bracket, whose node 1 holds the part with the highest gain."""
    node = (len(gain) + part) // 2
    while node:
        left, right = bracket[2 * node], bracket[2 * node + 1]
        bracket[node] = left if gain[left] >= gain[right] else right
        node //= 2


@step
def _halve(
    points: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    iterations: int,
    scratch: np.ndarray,
    spare: np.ndarray,
) -> tuple[float, int, int]:
    """Reorder `members` into two halves. Returns the gain, the first half's length, and passes."""
    n = len(members)
    if n < 2:
        return 0.0, n, 0
    total = mean_of(scratch, _MEAN, points, weights, members)
    lone, lone_gain, varied = 0, -1.0, False
    for at in range(n):
        i = members[at]
        rest = max(total - weights[i], 1e-12 * total)
        alone = squared_distance(points, i, scratch, _MEAN) * weights[i] * total / rest
        lone, lone_gain = (at if alone > lone_gain else lone), max(alone, lone_gain)
        varied = varied or squared_distance(points, i, points, members[0]) > 0
    if not varied:
        return 0.0, n, 1

    # The first border passes through the mean, square to the point that would gain most alone.
    assign(scratch, _AXIS, 1.0, points, members[lone])
    blend(scratch, _AXIS, 1.0, -1.0, scratch, _MEAN)
    border, gain, near, passes = dot(scratch, _AXIS, scratch, _MEAN), 0.0, 0, 1
    while passes <= iterations and n > 2:
        near = 0
        for at in range(n):
            # Near points fill `spare` from its start and far ones from its end, with no branch.
            spare[np.uintp(near)] = spare[np.uintp(n - 1 - at + near)] = i = members[at]
            near += not dot(points, i, scratch, _AXIS) > border
        passes += 1
        far = mean_of(scratch, _AXIS, points, weights, spare[near:n])
        if near == 0 or near == n or far >= total:
            gain = 0.0
            break
        blend(scratch, _AXIS, 1.0, -1.0, scratch, _MEAN)
        length, ratio = dot(scratch, _AXIS, scratch, _AXIS), far / (total - far)
        border = dot(scratch, _AXIS, scratch, _MEAN) + length * (1 - ratio) / 2
        previous, gain = gain, length * total * ratio
        if gain <= previous * (1 + 1e-3):
            break
    if not gain > lone_gain:
        members[lone], members[n - 1] = members[n - 1], members[lone]
        return lone_gain, n - 1, passes
    for at in range(n):
        members[at] = spare[at]
    return gain, near, passes


@step
def _too_small(
    points: np.ndarray,
    rows: np.ndarray,
    spreads: np.ndarray,
    members: np.ndarray,
    near: int,
    min_rows: float,
    scratch: np.ndarray,
) -> bool:
    """Whether one half is under `min_rows`, and yet not far from the other half."""
    first = second = 0.0
    for at in range(len(members)):
        first += rows[members[at]] * (at < near)
        second += rows[members[at]] * (at >= near)
    if min(first, second) >= min_rows:
        return False
    large, small = members[:near], members[near:]
    if first < second:
        large, small = small, large
    total = mean_of(scratch, _MEAN, points, rows, large)
    mean_of(scratch, _AXIS, points, rows, small)
    variance = 0.0
    for at in range(len(large)):
        i = large[at]
        variance += rows[i] * (spreads[i] + squared_distance(points, i, scratch, _MEAN)) / total
    # The variance of a few rows can be small by chance.
    far = _FAR * variance * (1 + (_FEW_ROWS / total) ** 2)
    return squared_distance(scratch, _MEAN, scratch, _AXIS) < far
