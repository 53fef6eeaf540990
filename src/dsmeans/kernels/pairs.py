"""How two groups of cells lie to each other: on the axis that parts them, and where they touch.

Every measure is a positive ratio without a unit. A is the smaller group.
"""

import numpy as np

from dsmeans.kernels.histogram import SUMS, add_box, deepest, finish, make_series
from dsmeans.kernels.jit import indices, inner, kernel, leaf, signed
from dsmeans.kernels.vectors import assign, blend, dot, multiply, padded, squared_distance

# The columns of the result. PROFILE is the first of 9 densities, a quarter of the gap apart.
(
    APART, WIDTH_RATIO, AXIS_TURN, OPTIMISM, BLUR_SHARE, DISTANCE, SPREAD_A, SPREAD_B, FLAT_A,
    FLAT_B, ALIKE, ALONG_A, ALONG_B, SKEW_A, SKEW_B, TAILS, ASTRAY, NARROW_DIP, NARROW_ERRORS,
    WIDE_DIP, WIDE_ERRORS, NEAR_APART, NEAR_ALONG, NEAR_BALANCE, NEAR_TURN, OVERLAP, PROFILE,
) = indices(27)  # fmt: skip
N_MEASURES = PROFILE + 9

# The histogram runs from one gap before A's mean to one gap past B's, in so many bins each.
_GAP_BINS = 16
# Steps of conjugate gradients toward Fisher's axis, which are exact up to as many columns.
_STEPS = 5
_TINY = 1e-30

# Rows of the scratch matrix.
_GAP, _AXIS, _RESIDUAL, _STEP, _IMAGE, _SQUARES, _NEAR_A, _NEAR_B, _VECTORS = indices(9)


@kernel
def scatter(
    weight: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    group: np.ndarray,
    center: np.ndarray,
    stale: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write the weighted scatter of each `stale` group g to the d rows of `sums` from g · d."""
    d = mean.shape[1]
    offset = np.zeros((1, sums.shape[1]))
    for g in range(len(stale)):
        for j in range(d * stale[g]):
            assign(sums, g * d + j, 0.0, offset, 0)
    for i in range(len(mean)):
        g = signed(group[i])
        if g >= 0 and stale[g]:
            assign(offset, 0, 1.0, mean, i)
            blend(offset, 0, 1.0, -1.0, center, g)
            for j in range(d):
                blend(sums, g * d + j, 1.0, weight[i] * offset[0, j], offset, 0)
                sums[g * d + j, j] += weight[i] * variance[i, j]


@kernel
def measure_pairs(
    cells: tuple, groups: tuple, pairs: np.ndarray, contact: np.ndarray, blur: np.ndarray
) -> np.ndarray:
    """(p, N_MEASURES) for (p, 2) pairs of groups.

    `cells` are weight, mean, variance, spread and the squared radius of a neighbourhood. `groups`
    are weight, centre and `scatter`, then the `order` and `runs` of their cells. `contact` holds
    the two cells at which each pair touches.
    """
    found = np.ones((len(pairs), N_MEASURES), np.float32)
    vectors, series = np.zeros((_VECTORS, padded(blur.shape[1]))), make_series(3 * _GAP_BINS)
    for p in range(len(pairs)):
        a, b = pairs[p, 0], pairs[p, 1]
        off_line = _shapes(groups, a, b, blur, vectors, found[p])
        _profile(cells, groups, a, b, off_line, vectors, series, found[p])
        _near_contact(cells, groups, a, b, contact[p, 0], contact[p, 1], vectors, found[p])
    return found


@inner
def _shapes(
    groups: tuple, a: int, b: int, blur: np.ndarray, vectors: np.ndarray, found: np.ndarray
) -> float:
    """Find Fisher's axis, scaled to run from 0 at A's mean to 1 at B's, and compare the shapes.

    Returns the mean squared distance of rows from the line between the means.
    """
    weight, center, sums, _, runs = groups
    d, n_a, n_b = center.shape[1], weight[a], weight[b]
    assign(vectors, _GAP, 1.0, center, b)
    blend(vectors, _GAP, 1.0, -1.0, center, a)
    vectors[_GAP, 0] += 1e-9  # for groups with one centre
    length = dot(vectors, _GAP, vectors, _GAP)
    # No group counts as narrower than a thousandth of the gap.
    floor = 1e-6 * length
    trace_a = trace_b = aa = bb = ab = 0.0
    for j in range(d):
        trace_a, trace_b = trace_a + sums[a * d + j, j] / n_a, trace_b + sums[b * d + j, j] / n_b
        aa += dot(sums, a * d + j, sums, a * d + j) / n_a**2
        bb += dot(sums, b * d + j, sums, b * d + j) / n_b**2
        ab += dot(sums, a * d + j, sums, b * d + j) / (n_a * n_b)
    trace_a, trace_b, aa, bb = trace_a + floor, trace_b + floor, aa + floor**2, bb + floor**2

    # Few cells cannot tell a covariance, so it is widened toward a sphere.
    n, n_cells = n_a + n_b, runs[a + 1] - runs[a] + runs[b + 1] - runs[b]
    trace = (n_a * trace_a + n_b * trace_b) / n
    ridge = (d / n_cells + 1e-3) * trace / d
    error = length
    assign(vectors, _RESIDUAL, 1.0, vectors, _GAP)
    assign(vectors, _STEP, 1.0, vectors, _GAP)
    for step in range(min(d, _STEPS)):
        for j in range(d):
            both = dot(sums, a * d + j, vectors, _STEP) + dot(sums, b * d + j, vectors, _STEP)
            vectors[_IMAGE, j] = both / n + ridge * vectors[_STEP, j]
        stride = error / dot(vectors, _STEP, vectors, _IMAGE)
        blend(vectors, _AXIS, 1.0 if step else 0.0, stride, vectors, _STEP)
        blend(vectors, _RESIDUAL, 1.0, -stride, vectors, _IMAGE)
        previous, error = error, dot(vectors, _RESIDUAL, vectors, _RESIDUAL)
        if error < 1e-3 * length:
            break
        blend(vectors, _STEP, error / previous, 1.0, vectors, _RESIDUAL)
    assign(vectors, _AXIS, 1 / dot(vectors, _AXIS, vectors, _GAP), vectors, _AXIS)
    multiply(vectors, _SQUARES, _AXIS, _AXIS)
    norm = dot(vectors, _AXIS, vectors, _AXIS)

    along_a = along_b = 0.0
    for j in range(d):
        along_a += vectors[_GAP, j] * dot(sums, a * d + j, vectors, _GAP) / (n_a * length)
        along_b += vectors[_GAP, j] * dot(sums, b * d + j, vectors, _GAP) / (n_b * length)
    found[AXIS_TURN], found[DISTANCE] = norm * length, length / trace
    # The axis was fitted to these rows, and so parts them by about this much more than fresh ones.
    found[OPTIMISM] = norm * (trace_a / n_a + trace_b / n_b) + 1e-3
    found[BLUR_SHARE] = dot(blur, 0, vectors, _SQUARES) + 1e-3
    found[SPREAD_A], found[SPREAD_B] = trace_a / d, trace_b / d
    found[FLAT_A], found[FLAT_B] = aa / trace_a**2, bb / trace_b**2
    found[ALIKE] = 1.02 - min(ab / np.sqrt(aa * bb), 1.0)
    found[ALONG_A], found[ALONG_B] = along_a * d / trace_a + 0.02, along_b * d / trace_b + 0.02
    return trace - (n_a * along_a + n_b * along_b) / n + 0.02 * length + 1e-3 * trace


@inner
def _profile(
    cells: tuple,
    groups: tuple,
    a: int,
    b: int,
    off_line: float,
    vectors: np.ndarray,
    series: np.ndarray,
    found: np.ndarray,
) -> None:
    """The density along the axis."""
    weight, mean, variance, spread, _ = cells
    total, center, _, order, runs = groups
    d, length = mean.shape[1], dot(vectors, _GAP, vectors, _GAP)
    mass = squares = fourth = astray = wide_a = wide_b = 0.0
    for side in range(2):
        g = b if side else a
        origin, base = dot(center, g, vectors, _AXIS), dot(center, g, vectors, _GAP)
        second = third = own_fourth = 0.0
        for at in range(runs[g], runs[g + 1]):
            i = signed(order[at])
            t, width = dot(mean, i, vectors, _AXIS) - origin, dot(variance, i, vectors, _SQUARES)
            second += weight[i] * (t * t + width)
            third += weight[i] * t * (t * t + 3 * width)
            own_fourth += weight[i] * (t * t * (t * t + 6 * width) + 3 * width * width)
            astray += weight[i] * ((t + side > 0.5) != side)
            # Cells near the line weigh most. Two parts of a flat cloud have a waist where they
            # meet, and that is no valley.
            on_gap = dot(mean, i, vectors, _GAP) - base
            aside = squared_distance(mean, i, center, g) - t * (2 * on_gap - t * length)
            near = 1 / (1 + (aside + spread[i] * (1 - 1 / d)) / (4 * off_line)) ** 2
            mass, squares = mass + weight[i] * near, squares + weight[i] * near * near
            middle, half_width = (t + side + 1) * _GAP_BINS, np.sqrt(3 * width) * _GAP_BINS
            add_box(series, middle, half_width, weight[i] * near)
        wide_a, wide_b = wide_b, second / total[g] + 1e-4
        lean = third / total[g] / (wide_b * np.sqrt(wide_b)) * (1 - 2 * side)
        found[SKEW_A + side] = lean + np.sqrt(1 + lean * lean)
        fourth += own_fourth / wide_b**2
    n = total[a] + total[b]
    found[APART] = 1 / (np.sqrt(wide_a) + np.sqrt(wide_b))
    found[WIDTH_RATIO] = wide_a / wide_b
    found[TAILS], found[ASTRAY] = fourth / n + 0.5, astray / total[a] + 0.02

    finish(series, mass / squares)  # which gives a bin the noise of a plain count
    peak = 0.0
    for wide in range(2):
        valley, peak = deepest(series, 2 + 3 * wide, signed(_GAP_BINS), signed(2 * _GAP_BINS))
        found[NARROW_DIP + 2 * wide] = (valley + 0.02 * peak + 1) / (peak + 1)
        found[NARROW_ERRORS + 2 * wide] = 1 + (peak - valley) / np.sqrt(peak + valley + 1)
    quarter, level = _GAP_BINS // 4, _between(series, _GAP_BINS, 2 * _GAP_BINS) / 4 + 0.5
    for at in range(9):
        start = _GAP_BINS // 2 - quarter // 2 + at * quarter
        found[PROFILE + at] = (_between(series, start, start + quarter) + 0.5) / level + 0.05


@leaf
def _between(series: np.ndarray, start: int, stop: int) -> float:
    return series[SUMS, stop] - series[SUMS, start]


@inner
def _near_contact(
    cells: tuple,
    groups: tuple,
    a: int,
    b: int,
    first: int,
    second: int,
    vectors: np.ndarray,
    found: np.ndarray,
) -> None:
    """The same questions of the rows around the contact, since one axis misjudges curved groups."""
    weight, mean, variance, spread, radius = cells
    _, _, _, order, runs = groups
    assign(vectors, _IMAGE, 1.0, mean, first)
    blend(vectors, _IMAGE, 1.0, -1.0, mean, second)
    multiply(vectors, _SQUARES, _IMAGE, _IMAGE)
    apart = dot(vectors, _IMAGE, vectors, _IMAGE) + _TINY
    widths = dot(variance, first, vectors, _SQUARES) + dot(variance, second, vectors, _SQUARES)
    found[OVERLAP] = widths / apart**2 + 2e-3
    assign(vectors, _STEP, 0.5, mean, first)
    blend(vectors, _STEP, 1.0, 0.5, mean, second)
    window = 2 * (radius[first] + radius[second]) + apart
    mass_a = mass_b = along = around = 0.0
    for turn in range(4):
        side = turn % 2
        g, row = (b, _NEAR_B) if side else (a, _NEAR_A)
        mass = _TINY
        if turn == 2:
            assign(vectors, _IMAGE, 1.0, vectors, _NEAR_B)
            blend(vectors, _IMAGE, 1.0, -1.0, vectors, _NEAR_A)
            multiply(vectors, _SQUARES, _IMAGE, _IMAGE)
        origin = dot(vectors, row, vectors, _IMAGE)
        if turn < 2:
            assign(vectors, row, _TINY, vectors, _STEP)
        for at in range(runs[g], runs[g + 1]):
            i = signed(order[at])
            share = weight[i] * (1 - squared_distance(mean, i, vectors, _STEP) / (window + _TINY))
            if share > 0 and turn < 2:
                blend(vectors, row, 1.0, share, mean, i)
                mass += share
            elif share > 0:
                t = dot(mean, i, vectors, _IMAGE) - origin
                along += share * (t * t + dot(variance, i, vectors, _SQUARES))
                around += share * (squared_distance(mean, i, vectors, row) + spread[i])
        if turn < 2:
            assign(vectors, row, 1 / mass, vectors, row)
            mass_a, mass_b = mass_b, mass
    length, mass = dot(vectors, _IMAGE, vectors, _IMAGE) + _TINY, mass_a + mass_b
    along, around = along / (mass * length) + 1e-3 * length, around / mass + 1e-3 * length
    found[NEAR_APART], found[NEAR_ALONG] = length / along, along / around
    found[NEAR_BALANCE] = mass_a / mass_b
    on_gap = dot(vectors, _IMAGE, vectors, _GAP)
    found[NEAR_TURN] = 1.05 - on_gap / np.sqrt(length * dot(vectors, _GAP, vectors, _GAP))
