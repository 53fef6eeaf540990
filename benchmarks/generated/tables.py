"""A table of any kind, with the blemishes that real ones have."""

import numpy as np

from generated import blobs, records, shapes
from generated.draws import directions, log_uniform, pick

KINDS = {
    blobs.one_cloud: 11,
    blobs.tempting_cloud: 8,
    blobs.wide_cloud: 6,
    blobs.crowd: 1.5,
    blobs.like_gaussians: 17,
    blobs.unlike_blobs: 17,
    blobs.many_far: 0.8,
    shapes.curves: 9,
    shapes.nested: 9,
    shapes.sheets: 5,
    shapes.regions: 4,
    shapes.touching: 4,
    shapes.blocks: 3,
    shapes.strokes: 3,
    shapes.necks: 7,
    records.measurements: 16,
    records.topics: 5,
    records.sensors: 3,
    records.telemetry: 7,
    records.answers: 4,
    records.piles: 1.5,
}
# Those on which the merge rule errs most, or most harmfully.
HARD_KINDS = {
    blobs.filled_gaps: 5,
    blobs.tempting_cloud: 2,
    blobs.like_gaussians: 2,
    shapes.necks: 2,
    shapes.touching: 1,
    records.measurements: 2,
    records.sensors: 3,
    records.telemetry: 3,
}


def any_table(rng, kinds=KINDS):
    """Rows, their clusters with -1 for noise, and the name of the kind."""
    kind = pick(rng, list(kinds), list(kinds.values()))
    rows, truth = kind(rng)
    while len(rows) < 20 or not np.isfinite(rows).all():
        rows, truth = kind(rng)
    rows = rows.astype(float)
    if kind not in (records.answers, records.piles):
        for blemish, chance in _BLEMISHES.items():
            is_drawing = blemish in (_scattered, _bridged) and kind.__module__ == shapes.__name__
            if rng.random() < chance * (1 + is_drawing):
                rows, truth = blemish(rng, rows, truth)
    order = rng.permutation(len(rows))
    return rows[order], truth[order], kind.__name__


def _added(rows, truth, more, label):
    return np.concatenate([rows, more]), np.append(truth, np.broadcast_to(label, len(more)))


def _scattered(rng, rows, truth):
    low, high = np.quantile(rows, [0.005, 0.995], axis=0)
    is_wide = rng.random() < 0.4 or not truth.any()
    margin = (high - low) * (log_uniform(rng, 0.5, 6) if is_wide else rng.uniform(0, 0.2))
    n = int(len(rows) * log_uniform(rng, 0.005, 0.05 if is_wide else 0.2)) + 1
    return _added(rows, truth, rng.uniform(low - margin, high + margin, (n, len(low))), -1)


def _bridged(rng, rows, truth):
    """A thin trail of noise from one cluster to another, or across all."""
    ends, n = rows[rng.integers(len(rows), size=2)], int(len(rows) * log_uniform(rng, 0.003, 0.05))
    if truth.any() and rng.random() < 0.4:
        ends = rows[np.argsort(rows[:, 0])[[0, -1]]]
    trail = ends[0] + rng.random((n, 1)) * (ends[1] - ends[0])
    return _added(
        rows, truth, trail + rng.standard_normal(trail.shape) * rows.std(axis=0) * 0.02, -1
    )


def _rare_cluster(rng, rows, truth):
    own, d = rows[truth == truth.max()], rows.shape[1]
    few = (
        rng.standard_normal((int(log_uniform(rng, 8, 80)), d))
        * own.std(axis=0)
        * log_uniform(rng, 0.1, 1)
    )
    reach = np.quantile(
        np.linalg.norm((rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-9), axis=1), 0.999
    )
    spot = rows.mean(axis=0) + directions(rng, 1, d) * rows.std(axis=0) * (reach + 3) * log_uniform(
        rng, 1.2, 4
    )
    return _added(rows, truth, few + spot, truth.max() + 1)


def _wild_values(rng, rows, truth):
    """One column is far off: by a slip in a few rows, or by a sentinel in some of one cluster."""
    j, is_sentinel = rng.integers(rows.shape[1]), rng.random() < 0.6
    n = int(len(rows) * log_uniform(rng, 0.005, 0.06)) if is_sentinel else rng.integers(1, 4)
    own, far = rows[truth == truth.max()], np.ptp(rows[:, j]) * log_uniform(rng, 3, 1e6, n)
    more = own[rng.integers(len(own), size=n)]
    more[:, j] = rows[:, j].max() + (far[:1] if is_sentinel else far)
    return (
        _added(rows, truth, more[:4], -1) if n < 8 else _added(rows, truth, more, truth.max() + 1)
    )


def _heavy_rows(rng, rows, truth):
    """A few rows are listed very often, as exact places are among GPS points."""
    heavy = rng.integers(len(rows), size=int(log_uniform(rng, 2, 40)))
    at = rng.choice(heavy, int(len(rows) * rng.uniform(0.1, 0.8)))
    return _added(rows, truth, rows[at], truth[at])


def _resampled(rng, rows, truth):
    at = rng.integers(len(rows), size=int(len(rows) * log_uniform(rng, 1, 3)))
    return rows[at], truth[at]


def _rounded(rng, rows, truth):
    within = np.min([rows[truth == j].std(axis=0) for j in np.unique(truth[truth >= 0])], axis=0)
    step = (within + 1e-9) * log_uniform(rng, 0.02, 1 if rows.shape[1] > 3 else 0.1)
    is_rounded = (rng.random(rows.shape[1]) < pick(rng, [0.5, 1])) & (rows % 1 > 0).any(axis=0)
    return np.where(is_rounded, np.round(rows / step), rows), truth


def _noise_column(rng, rows, truth):
    return np.column_stack([rows, rng.standard_normal(len(rows))]), truth


_BLEMISHES = {
    _scattered: 0.16,
    _bridged: 0.05,
    _rare_cluster: 0.07,
    _wild_values: 0.08,
    _rounded: 0.08,
    _noise_column: 0.03,
    _heavy_rows: 0.04,
    _resampled: 0.03,
}
