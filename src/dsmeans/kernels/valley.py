"""The valley test: does the density dip between two sets of cells?

The cells are projected on the axis that best tells the sets apart. A valley must be deep, and it
must be more than chance: a histogram with two peaks has to fit far better than any with one.
"""

from typing import NamedTuple

import numpy as np

from dsmeans.kernels.histogram import BINS, add_box, deepest, deviance, finish, make_series
from dsmeans.kernels.jit import indices, inner, leaf
from dsmeans.kernels.vectors import assign, blend, dot, mean_of, multiply, padded, squared_distance

# Depth is judged over windows of this share of the distance between the two means.
_WINDOW = 0.3
# Steps of conjugate gradients toward Fisher's axis, which are exact up to as many columns.
_STEPS = 4

# Rows of `Space.vectors`.
_MEAN_A, _MEAN_B, _GAP, _AXIS, _RESIDUAL, _STEP, _IMAGE, _DIAGONAL, _BLUR, _VECTORS = indices(10)


class Space(NamedTuple):
    """Scaled cells, and room to work in."""

    cell_rows: np.ndarray
    mean: np.ndarray
    variance: np.ndarray
    spread: np.ndarray
    members: np.ndarray  # the cells under test: those of set A, then those of set B
    along: np.ndarray  # their positions on the axis, from 0 at A's mean to 1 at B's
    aside: np.ndarray  # their squared distances from the line between the means
    vectors: np.ndarray
    series: np.ndarray


def make_space(
    count: np.ndarray, mean: np.ndarray, variance: np.ndarray, blur: np.ndarray
) -> Space:
    """`blur` is a variance for each column, within which values are not told apart."""
    m, d = mean.shape
    vectors = np.zeros((_VECTORS, padded(d)))
    vectors[_BLUR, :d] = blur
    room = np.zeros(m, np.uint32), np.zeros(m), np.zeros(m), vectors, make_series()
    return Space(count, mean, variance, variance @ np.ones(d), *room)


@inner
def find_valley(space: Space, n_a: int, n: int) -> tuple[float, float, float]:
    """Test members[:n_a] against members[n_a:n].

    Returns the density in the valley over that at the lower peak, the deviance, and the valley's
    position, in the terms of `along`.
    """
    vectors, series = space.vectors, space.series
    rows_a = mean_of(vectors, _MEAN_A, space.mean, space.cell_rows, space.members[:n_a])
    rows_b = mean_of(vectors, _MEAN_B, space.mean, space.cell_rows, space.members[n_a:n])
    assign(vectors, _GAP, 1.0, vectors, _MEAN_B)
    blend(vectors, _GAP, 1.0, -1.0, vectors, _MEAN_A)
    if not dot(vectors, _GAP, vectors, _GAP) > 0:
        return 1.0, 0.0, 0.5
    _fisher_axis(space, n_a, n, rows_a, rows_b)
    wide_a, wide_b, off_line = _project(space, n_a, n, rows_a, rows_b)
    blur = dot(vectors, _BLUR, vectors, _IMAGE)
    low = -min(max(2 * np.sqrt(wide_a + blur), _WINDOW), 3.0)
    step = (1 + min(max(2 * np.sqrt(wide_b + blur), _WINDOW), 3.0) - low) / BINS

    total = squares = 0.0
    for at in range(n):
        i = space.members[at]
        # Cells near the line weigh most. Two parts of a flat cloud have a waist where they meet,
        # and that is no valley.
        weight = 1 / (1 + space.aside[at] / (4 * off_line)) ** 2
        rows = space.cell_rows[i] * weight
        total, squares = total + rows, squares + rows * weight
        # A cell projects to a box of its own variance, because bumps would ripple on flat data.
        half_width = np.sqrt(3 * dot(space.variance, i, vectors, _IMAGE)) / step
        add_box(series, (space.along[at] - low) / step, max(half_width, 0.5), rows)
    # The factor gives a bin the noise of a plain count. The triangle has the blur's variance; on a
    # lattice it is two steps wide, which makes the lattice exactly flat.
    finish(series, total / squares, max(np.sqrt(6 * blur) / step, 1.0))

    ratio, cut = deepest(series, int(_WINDOW / step + 0.5), -low / step, (1 - low) / step)
    if ratio >= 1:
        return 1.0, 0.0, 0.5
    return ratio, deviance(series, int(cut)), low + cut * step


@leaf
def _project(
    space: Space, n_a: int, n: int, rows_a: float, rows_b: float
) -> tuple[float, float, float]:
    """Fill `along` and `aside`. Returns each set's variance along the axis, and the mean `aside`.

    Leaves the squares of the axis in the row _IMAGE.
    """
    count, mean, variance, spread, members, along, aside, vectors, _ = space
    d = mean.shape[1]
    assign(vectors, _AXIS, 1 / dot(vectors, _AXIS, vectors, _GAP), vectors, _AXIS)
    multiply(vectors, _IMAGE, _AXIS, _AXIS)
    origin, norm = dot(vectors, _AXIS, vectors, _MEAN_A), dot(vectors, _AXIS, vectors, _AXIS)
    base, length = dot(vectors, _GAP, vectors, _MEAN_A), dot(vectors, _GAP, vectors, _GAP)
    wide_a = wide_b = off_line = 0.0
    for at in range(n):
        i, side = members[at], 1.0 if at >= n_a else 0.0
        offset = dot(mean, i, vectors, _AXIS) - origin - side
        own = squared_distance(mean, i, vectors, _MEAN_B if side else _MEAN_A)
        on_gap = dot(mean, i, vectors, _GAP) - base - length * side
        aside[at] = max(own - offset * (2 * on_gap - offset * length), 0.0) + spread[i] * (
            1 - 1 / d
        )
        # Each row helped to choose the axis, which in many dimensions parts any two sets of rows.
        # So it is put where it would fall had it been left out.
        pull = min((own + spread[i]) * norm / max((rows_b if side else rows_a) - 1, 1.0), 0.5)
        along[at] = side + offset + pull * (1 - 2 * side)
        wide = count[i] * (offset * offset + dot(variance, i, vectors, _IMAGE))
        wide_a, wide_b = wide_a + wide * (1 - side), wide_b + wide * side
        off_line += count[i] * aside[at]
    # The last term keeps rounding errors from counting as distance where all rows are on the line.
    return wide_a / rows_a, wide_b / rows_b, off_line / (rows_a + rows_b) + 0.02 * length


@leaf
def _fisher_axis(space: Space, n_a: int, n: int, rows_a: float, rows_b: float) -> None:
    """Solve covariance · axis = gap, without ever forming the covariance."""
    count, mean, variance, spread, members, _, _, vectors, _ = space
    d = mean.shape[1]
    # Few cells cannot tell the covariance, so it is shrunk toward a sphere.
    shrink = 0.5 * d / n + 1e-3
    assign(vectors, _AXIS, 1.0, vectors, _GAP)
    if shrink >= 1:
        return
    first = error = dot(vectors, _GAP, vectors, _GAP)
    assign(vectors, _DIAGONAL, 1.0, vectors, _BLUR)
    trace = 1e-12 * first
    for at in range(n):
        i = members[at]
        share = count[i] / (2 * (rows_a if at < n_a else rows_b))
        blend(vectors, _DIAGONAL, 1.0, share * (1 - shrink), variance, i)
        own = squared_distance(mean, i, vectors, _MEAN_A if at < n_a else _MEAN_B)
        trace += share * (own + spread[i])
    assign(vectors, _RESIDUAL, 1.0, vectors, _GAP)
    assign(vectors, _STEP, 1.0, vectors, _GAP)
    for step in range(min(d, _STEPS)):
        multiply(vectors, _IMAGE, _DIAGONAL, _STEP)
        blend(vectors, _IMAGE, 1.0, shrink * trace / d, vectors, _STEP)
        on_a, on_b = dot(vectors, _MEAN_A, vectors, _STEP), dot(vectors, _MEAN_B, vectors, _STEP)
        for at in range(n):
            i = members[at]
            # Offsets from a set's mean sum to 0, so that mean need not be taken off twice.
            offset = dot(mean, i, vectors, _STEP) - (on_a if at < n_a else on_b)
            share = count[i] / (2 * (rows_a if at < n_a else rows_b))
            blend(vectors, _IMAGE, 1.0, (1 - shrink) * share * offset, mean, i)
        curvature = dot(vectors, _STEP, vectors, _IMAGE)
        if not curvature > 0:
            return
        blend(vectors, _AXIS, 1.0 if step else 0.0, error / curvature, vectors, _STEP)
        blend(vectors, _RESIDUAL, 1.0, -error / curvature, vectors, _IMAGE)
        previous, error = error, dot(vectors, _RESIDUAL, vectors, _RESIDUAL)
        if error < 1e-3 * first:
            return
        blend(vectors, _STEP, error / previous, 1.0, vectors, _RESIDUAL)
