"""Bottom-up merging of weighted points, the least rise in the sum of squares first."""

import numpy as np

from dsmeans.kernels.columnar import by_column, measure
from dsmeans.kernels.jit import kernel, leaf
from dsmeans.kernels.lanes import DOUBLES, divide, keep_less, lane, load, plus, splat
from dsmeans.kernels.vectors import padded


@kernel
def ward(points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The k - 1 merges: (kept, absorbed) labels, their two weights, and the cost.

    Merges come in the order found by following chains of nearest neighbours, which takes O(k²)
    distances. Sorted stably by cost they are in Ward's order.
    """
    k = n = len(points)
    pairs, sizes, costs = np.zeros((k - 1, 2), np.int64), np.zeros((k - 1, 2)), np.zeros(k - 1)
    # The n groups that are left fill the first places. The chain holds places, not labels.
    columns = by_column(points)
    squares, lightness = np.zeros(columns.shape[1]), np.zeros(columns.shape[1])
    weight, height = np.zeros(k), np.zeros(k)
    label, chain, length = np.zeros(k, np.int64), np.zeros(k, np.int64), 0
    for place in range(k):
        label[place], weight[place], lightness[place] = place, weights[place], 1 / weights[place]
    while n > 1:
        if length == 0:
            chain[0], length = 0, 1
        a = chain[length - 1]
        measure(columns, a, 0, n, squares)
        b, lowest = _cheapest(squares, lightness, a, n)
        previous = chain[length - 2]
        if length == 1 or (
            length < n and lowest < squares[previous] / (lightness[previous] + lightness[a])
        ):
            chain[length] = b
            length += 1
            continue
        b, length, done = previous, length - 2, k - n
        if weight[b] > weight[a] or (weight[b] == weight[a] and label[b] < label[a]):
            a, b = b, a
        # Rounding must not put a merge before those that it builds on.
        height[a] = costs[done] = max(lowest, max(height[a], height[b]))
        pairs[done, 0], pairs[done, 1] = label[a], label[b]
        sizes[done, 0], sizes[done, 1] = weight[a], weight[b]
        weight[a] += weight[b]
        lightness[a], share, n = 1 / weight[a], weight[b] / weight[a], n - 1
        for j in range(len(columns)):
            columns[j, a] += share * (columns[j, b] - columns[j, a])
            columns[j, b] = columns[j, n]
        label[b], weight[b], lightness[b], height[b] = label[n], weight[n], lightness[n], height[n]
        for link in range(length):
            if chain[link] == a or chain[link] == b:  # only rounding puts a group on it twice
                length = link
                break
            chain[link] = b if chain[link] == n else chain[link]
    return pairs, sizes, costs


@leaf
def _cheapest(squares: np.ndarray, lightness: np.ndarray, a: int, n: int) -> tuple[int, float]:
    """Of the first n groups, the one that is cheapest to merge with a, and the cost."""
    squares[a] = np.inf
    for place in range(n, padded(n)):
        squares[place] = np.inf
    best, first = splat(np.inf), splat(0.0)
    for start in range(0, n, DOUBLES):
        cost = divide(load(squares, start), plus(load(lightness, start), splat(lightness[a])))
        best, first = keep_less(best, first, cost, splat(float(start)))
    b, lowest = n - 1 if a == 0 else 0, np.inf
    for offset in range(DOUBLES):
        if lane(best, offset) < lowest:
            b, lowest = int(lane(first, offset)) + offset, lane(best, offset)
    return b, lowest
