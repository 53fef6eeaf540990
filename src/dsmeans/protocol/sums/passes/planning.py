"""From the cells of one pass to the centres of the next: light ones merge, and heavy ones split.

Only opened sums go into this, so it tells nothing more about any row.
"""

import heapq

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.frame.scale import Scale

# The mean and variance of one half of a Gaussian, in its own deviations.
_HALF_MEAN, _HALF_VARIANCE = 0.8, 0.45
# Cells touch if the squared distance between them is under (1 + this / d) times their spreads.
_TOUCH = 8.0
# A light cell counts as so many times as spread as its neighbour at most, as it may be only noise.
_MOST_WIDER = 9.0


def merge_light(cells: Cells, least_rows: float, scale: Scale) -> Cells:
    """Merge each cell of under `least_rows` into the nearest, if they touch. Others stay light.

    Merging distant rows just to reach the floor would invent clusters between the real ones.
    """
    # Negative counts are merged too, or the noise would add rows on average.
    solid = Cells(np.maximum(cells.count, 1e-3), cells.mean, cells.variance)
    count = cells.count
    while len(count) > 1 and (count < least_rows).any():
        labels = _join_lightest(scale.apply(solid), count, least_rows)
        if labels.max() + 1 == len(count):
            break
        solid, count = solid.merge(labels), np.bincount(labels, count)
    return Cells(count, solid.mean, solid.variance)


def _join_lightest(scaled: Cells, count: np.ndarray, least_rows: float) -> np.ndarray:
    labels, count, spread = np.arange(len(count)), count.copy(), scaled.spread
    for light in np.argsort(count, kind="stable")[: np.count_nonzero(count < least_rows)]:
        if count[light] >= least_rows:
            continue
        distance = ((scaled.mean - scaled.mean[light]) ** 2).sum(axis=1)
        distance[labels == light] = np.inf
        other = distance.argmin()
        spreads = spread[other] + min(spread[light], _MOST_WIDER * spread[other])
        if distance[other] <= (1 + _TOUCH / scaled.n_columns) * spreads:
            count[labels[other]] += count[light]
            labels[labels == light] = labels[other]
    return renumber(labels)


def split_heavy(
    cells: Cells, most_cells: int, least_rows: float, scale: Scale, overlap: float
) -> Cells:
    """Halve cells across their widest column, the heavy and wide first, while rows allow."""
    half = (1 + overlap) / 2
    parts = list(zip(cells.count, cells.mean, cells.variance, strict=True))
    queue: list[tuple[float, int]] = []

    def offer(index: int) -> None:
        count, _, variance = parts[index]
        if half * count >= least_rows and variance.any():
            heapq.heappush(queue, (-count * np.sqrt((variance / scale.spread**2).sum()), index))

    for index in range(len(parts)):
        offer(index)
    while queue and len(parts) < most_cells:
        index = heapq.heappop(queue)[1]
        count, mean, variance = parts[index]
        is_widest = np.arange(len(mean)) == np.argmax(variance / scale.spread**2)
        step = _HALF_MEAN * np.sqrt(variance) * is_widest
        variance = np.where(is_widest, _HALF_VARIANCE * variance, variance)
        parts[index] = half * count, mean - step, variance
        parts.append((half * count, mean + step, variance))
        offer(index)
        offer(len(parts) - 1)
    return Cells(*zip(*parts, strict=True))
