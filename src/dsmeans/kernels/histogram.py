"""Histograms of cells along one axis, and the valleys in them.

Functions work on a scratch matrix from `make_series`, whose row SUMS holds the running total.
"""

import numpy as np
from numba.extending import register_jitable

from dsmeans.kernels.jit import indices, inner, leaf

SUMS, _STEPS, _PEAK, _SERIES = indices(4)


@register_jitable
def make_series(bins: int) -> np.ndarray:
    return np.zeros((_SERIES, bins + 2))


@leaf
def add_box(series: np.ndarray, middle: float, half_width: float, mass: float) -> None:
    """Spread `mass` evenly over an interval, in units of bins. `finish` must follow.

    A cell is a box of its own variance, because bumps would ripple on flat data.
    """
    half_width = max(half_width, 0.5)
    height = mass / (2 * half_width)
    for edge, change in ((middle - half_width, height), (middle + half_width, -height)):
        edge = min(max(edge, 0.0), series.shape[1] - 2.0)
        series[_STEPS, np.uintp(edge)] += change * (1 - (edge - int(edge)))
        series[_STEPS, np.uintp(edge + 1)] += change * (edge - int(edge))


@leaf
def finish(series: np.ndarray, factor: float) -> None:
    """Total the boxes added, times `factor`: bins a to b hold SUMS[b] - SUMS[a]."""
    level = total = 0.0
    for b in range(series.shape[1]):
        level += series[_STEPS, b]
        series[SUMS, b], series[_STEPS, b] = total, 0.0
        total += max(level, 0.0) * factor


@inner
def deepest(series: np.ndarray, width: int, start: int, stop: int) -> tuple[float, float]:
    """The masses of a valley and of the lower peak beside it, in windows of `width` bins.

    Of the windows centred from `start` to `stop`, it is the one whose dip is the least likely.
    """
    windows, peak = series.shape[1] - 1 - width, 0.0
    for b in range(windows - 1, -1, -1):
        peak = series[_PEAK, b] = max(peak, series[SUMS, b + width] - series[SUMS, b])
    best, valley, lower, peak = -1.0, 0.0, 0.0, 0.0
    for b in range(min(windows, stop + 1 - width // 2)):
        mass = series[SUMS, b + width] - series[SUMS, b]
        peak = max(peak, mass)
        side = min(peak, series[_PEAK, b])
        dip = (side - mass) ** 2 / (side + mass + 1)
        if dip > best and b + width // 2 >= start:
            best, valley, lower = dip, mass, side
    return valley, lower
