"""Growing groups along the edges of a graph."""

import numpy as np

from dsmeans.kernels.jit import kernel, leaf, signed


@kernel
def join_while_light(ends: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each node's root, after following the edges in order wherever one side weighs under 1."""
    root, weight = np.empty(len(weights), np.int32), weights.copy()
    for i in range(len(root)):
        root[i] = i
    for e in range(len(ends)):
        a, b = _find(root, ends[e, 0]), _find(root, ends[e, 1])
        if a != b and min(weight[a], weight[b]) < 1:
            root[b] = a
            weight[a] += weight[b]
    for i in range(len(root)):
        root[i] = _find(root, signed(i))
    return root


@leaf
def _find(root: np.ndarray, i: int) -> int:
    while root[i] != i:
        root[i] = root[root[i]]
        i = root[i]
    return i


@kernel
def contract(
    ends: np.ndarray, values: np.ndarray, n_summed: int, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One edge for each two groups that edges run between. A negative group is left out.

    The first `n_summed` values are added up, and the others give their least. The last two go
    with the edge that is least in the one before them.
    """
    width, n = values.shape[1], 0
    pairs, merged = np.empty((len(ends), 2), np.int64), np.empty((len(ends), width))
    first, following = np.zeros(len(group), np.int64), np.zeros(len(ends) + 1, np.int64)
    for e in range(len(ends)):
        a, b = group[ends[e, 0]], group[ends[e, 1]]
        a, b = min(a, b), max(a, b)
        if a == b or a < 0:
            continue
        at = first[a]  # a list of a's edges, each by one more than its position
        while at and pairs[at - 1, 1] != b:
            at = following[at]
        if not at:
            pairs[n, 0], pairs[n, 1], following[n + 1], first[a] = a, b, first[a], n + 1
            for j in range(width):
                merged[n, j] = values[e, j]
            n += 1
            continue
        if values[e, -3] < merged[at - 1, -3]:
            merged[at - 1, -2], merged[at - 1, -1] = values[e, -2], values[e, -1]
        for j in range(width - 2):
            held, new = merged[at - 1, j], values[e, j]
            merged[at - 1, j] = held + new if j < n_summed else min(held, new)
    return pairs[:n], merged[:n]


@kernel
def compatible(pairs: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Which of some (small, large) merges can be made at once, the first ones first.

    A group is absorbed once, and then absorbs nothing. After its first merge it may only take in
    groups that together change it little.
    """
    chosen, gained = np.zeros(len(pairs), np.bool_), np.zeros(len(size))
    for e in range(len(pairs)):
        a, b = pairs[e, 0], pairs[e, 1]
        if gained[a] == 0 and (gained[b] == 0 or gained[b] + size[a] <= size[b] / 2):
            chosen[e], gained[a] = True, np.inf
            gained[b] += size[a]
    return chosen
