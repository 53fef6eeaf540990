"""Whether a histogram has one peak or two.

Functions work on a scratch matrix from `make_series`, whose row HISTOGRAM holds the counts.
"""

import numpy as np

from dsmeans.kernels.jit import indices, leaf

BINS = 48
HISTOGRAM, _STEPS, _SUMS, _RISE, _FALL, _DOWN, _UP, _MASS, _WIDTH, _FIT, _SERIES = indices(11)


def make_series() -> np.ndarray:
    return np.zeros((_SERIES, BINS + 2))


@leaf
def add_box(series: np.ndarray, middle: float, half_width: float, mass: float) -> None:
    """Spread `mass` evenly over an interval, in units of bins. `finish` must follow."""
    height = mass / (2 * half_width)
    for edge, change in ((middle - half_width, height), (middle + half_width, -height)):
        edge = min(max(edge, 0.0), BINS)
        series[_STEPS, int(edge)] += change * (1 - (edge - int(edge)))
        series[_STEPS, int(edge) + 1] += change * (edge - int(edge))


@leaf
def finish(series: np.ndarray, factor: float, half_width: float) -> None:
    """Make the histogram of the boxes added, times `factor`, and smoothed by a triangle."""
    level = 0.0
    for b in range(BINS + 2):
        level += series[_STEPS, b]
        series[_SUMS, b], series[_STEPS, b] = max(level, 0.0) * factor, 0.0
    reach = int(min(half_width, BINS))
    weights = half_width * (2 * reach + 1) - reach * (reach + 1)
    for b in range(BINS):
        level = 0.0
        for other in range(max(0, b - reach), min(BINS, b + reach + 1)):
            level += series[_SUMS, other] * (half_width - abs(other - b))
        series[HISTOGRAM, b] = level / weights


@leaf
def deepest(series: np.ndarray, width: int, start: float, stop: float) -> tuple[float, float]:
    """The emptiest window centred in a range: its mass over that of the lower peak, and where."""
    windows, level = BINS - width + 1, 0.0
    for b in range(BINS):
        level += series[HISTOGRAM, b] - (series[HISTOGRAM, b - width] if b >= width else 0.0)
        if b >= width - 1:
            series[_SUMS, b - width + 1] = max(level, 0.0)
    peak = 0.0
    for t in range(windows - 1, -1, -1):
        series[_FALL, t], peak = peak, max(peak, series[_SUMS, t])
    lowest, cut, peak = 1.0, 0.0, 0.0
    for t in range(windows):
        middle, lower = t + width / 2, min(peak, series[_FALL, t])
        if start <= middle <= stop and lower > 0:
            # Of several empty windows, take the middle one.
            ratio = series[_SUMS, t] / lower + 1e-4 * abs(middle - (start + stop) / 2)
            if ratio < lowest:
                lowest, cut = ratio, middle
        peak = max(peak, series[_SUMS, t])
    return lowest, cut


@leaf
def deviance(series: np.ndarray, cut: int) -> float:
    """Twice the log-likelihood that a peak on each side of `cut` gains over a single peak."""
    for out, start, stop in ((_RISE, 0, BINS), (_FALL, BINS, 0), (_DOWN, cut, 0), (_UP, cut, BINS)):
        _fit_rising(series, start, stop, out)
    one = left = right = -np.inf
    for top in range(BINS + 1):
        one = max(one, series[_RISE, top] + series[_FALL, top])
        if top <= cut:
            left = max(left, series[_RISE, top] + series[_DOWN, top])
        if top >= cut:
            right = max(right, series[_UP, top] + series[_FALL, top])
    return 2 * (left + right - one)


@leaf
def _fit_rising(series: np.ndarray, start: int, stop: int, out: int) -> None:
    """For each edge from `start` to `stop`, the log-likelihood of the best rising fit up to it.

    Pooling adjacent bins that break the order gives the fits of all lengths in one sweep.
    """
    direction = 1 if stop > start else -1
    series[out, start] = series[_FIT, 0] = 0.0
    pools, edge = 0, start
    while edge != stop:
        edge += direction
        mass, width = series[HISTOGRAM, edge - (direction > 0)], 1.0
        while pools and series[_MASS, pools] * width >= mass * series[_WIDTH, pools]:
            mass, width = mass + series[_MASS, pools], width + series[_WIDTH, pools]
            pools -= 1
        pools += 1
        fit = series[_FIT, pools - 1] + (mass * np.log(mass / width) if mass > 1e-9 else 0.0)
        series[_MASS, pools], series[_WIDTH, pools] = mass, width
        series[_FIT, pools] = series[out, edge] = fit
