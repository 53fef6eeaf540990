"""Tables of convex clusters."""

import numpy as np

from dsmeans.clustering.gaps import filled_rows
from generated.draws import CLOUDS, cloud, directions, log_uniform, pick, sizes, stacked, turn


def one_cloud(rng):
    d = pick(
        rng, [1, 2, 3, 4, 6, 10, 16, 32, 64, 128, 300, 768], [10, 8, 4, 3, 3, 3, 3, 3, 2, 2, 1, 1]
    )
    n = int(log_uniform(rng, 25, min(60_000, 3e6 / d)))
    rows = cloud(rng, n, d, pick(rng, CLOUDS, [2, 4, 1, 3, 2, 2, 3]))
    if 1 < d <= 10 and rng.random() < 0.15:  # bent, or with a column that follows from two others
        other = rows[:, 0] * (rows[:, 0] if d == 2 or rng.random() < 0.5 else rows[:, 1])
        rows[:, -1] = other + pick(rng, [0.02, 0.3, 1]) * rows[:, -1]
    return rows, np.zeros(n, int)


def tempting_cloud(rng):
    """Clouds that show false valleys most often: in one or two columns, or many correlated ones."""
    if rng.random() < 0.7:
        n, kind = int(log_uniform(rng, 30, 5000)), pick(rng, CLOUDS, [1, 3, 0, 3, 2, 1, 0])
        return cloud(rng, n, pick(rng, [1, 2], [3, 1]), kind), np.zeros(n, int)
    d, k = int(log_uniform(rng, 12, 200)), pick(rng, [1, 2, 3], [3, 1, 1])
    counts = sizes(rng, log_uniform(rng, 1000, min(30_000, 1.5e6 / d)), k, 300)
    return stacked([cloud(rng, n, d, "correlated") + rng.uniform(0, 8, d) for n in counts])


def wide_cloud(rng):
    """A cloud in many columns, whose outer rows may pass for a second one."""
    d = int(log_uniform(rng, 8, 769))
    n, kind = int(log_uniform(rng, 30, 6e5 / d)), pick(rng, CLOUDS, [1, 0, 0, 5, 3, 2, 0])
    return cloud(rng, n, d, kind), np.zeros(n, int)


def filled_gaps(rng):
    """One cloud, or a few well apart, whose gaps are filled as the product does it."""
    d, n = pick(rng, [2, 3, 4, 6, 10], [3, 3, 2, 1, 1]), int(log_uniform(rng, 200, 10_000))
    k = 1 if d == 2 else pick(rng, [1, 2, 3], [4, 1, 1])
    kind = pick(rng, CLOUDS, [5, 1, 1, 1, 1, 1, 1])
    rows, truth = stacked([cloud(rng, n // k, d, kind) for _ in range(k)])
    rows = rows / rows.std(axis=0) + log_uniform(rng, 7, 20) * truth[:, None]
    is_gap = rng.random(rows.shape) < rng.uniform(0.1, 0.5) * (rng.random(d) < 0.8)
    is_gap[np.arange(len(rows)), rng.integers(d, size=len(rows))] &= is_gap.sum(axis=1) < d - 1
    return filled_rows(np.where(is_gap, np.nan, rows)), truth


def crowd(rng):
    """So many clusters that some cells straddle two."""
    k, d = int(log_uniform(rng, 40, 140)), pick(rng, [4, 6, 8, 12, 16])
    centers = rng.random((k, d))
    apart = np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(k, 1)]
    truth = rng.integers(k, size=int(log_uniform(rng, 5000, 17_000)))
    return rng.normal(centers[truth] * log_uniform(rng, 4, 8) / apart.min()), truth


def like_gaussians(rng):
    """Round clusters of one width, often so close that only their likeness gives them away."""
    d = pick(rng, [1, 2, 3, 4, 8, 16, 32, 64, 200, 512], [1, 14, 3, 3, 3, 2, 2, 2, 1.5, 0.5])
    k = int(log_uniform(rng, 2, 110 if d == 2 else 90))
    each = log_uniform(rng, 18 if d < 8 else 30, 1500 if k > 4 else 5000)
    n = int(min(k * each, 50_000, 3e6 / d))
    gap = (
        log_uniform(rng, 2.9 if n / k < 300 else 2.5, 6)
        if rng.random() < 0.75
        else log_uniform(rng, 6, 40)
    )
    gap *= max(1, (d * k / n) ** 0.25 * 1.5) if d > 4 else 1
    if d > 4 and rng.random() < 0.6:
        centers = rng.standard_normal((k, d))
        apart = np.linalg.norm(centers[:, None] - centers, axis=2)[np.triu_indices(k, 1)]
        centers *= gap / apart.min()
    elif d in (2, 3) and rng.random() < 0.25:
        side = int(np.ceil(k ** (1 / d)))
        centers = gap * 1.1 * np.indices([side] * d).reshape(d, -1).T[:k]
        centers = centers @ turn(rng, d) if rng.random() < 0.4 else centers
    else:
        centers, room = np.zeros((1, d)), rng.uniform(1.1, 2.2)
        while len(centers) < k:
            spot = pick(rng, centers) + gap * rng.uniform(1, room) * directions(rng, 1, d)
            if np.linalg.norm(centers - spot, axis=1).min() >= gap:
                centers = np.concatenate([centers, spot])
    counts = sizes(rng, n, k) if gap > 4 and rng.random() < 0.4 else rng.poisson(n / k, k)
    stretch = pick(rng, [0, 0.2]) if d <= 8 else 0
    parts = [cloud(rng, count, d, "gaussian") for count in counts]
    parts = [part @ turn(rng, d, stretch) if stretch else part for part in parts]
    return stacked([part + center for part, center in zip(parts, centers, strict=True)])


def many_far(rng):
    """More clusters than a summary has cells for, or nearly."""
    k, d = int(log_uniform(rng, 100, 3000)), pick(rng, [4, 6, 10, 20])
    truth = rng.integers(k, size=int(min(k * log_uniform(rng, 20, 150), 40_000)))
    side = log_uniform(rng, 25, 150) * k ** (1 / d)
    return rng.uniform(0, side, (k, d))[truth] + cloud(rng, len(truth), d, "gaussian"), truth


def unlike_blobs(rng, d=None, n=None, k=None, gap=None):
    """Clusters that differ in size, width, slant and law."""
    d = d or pick(rng, [1, 2, 3, 4, 6, 10, 20, 40, 100], [1, 14, 4, 3, 3, 2, 2, 1, 1])
    k = k or int(log_uniform(rng, 2, 16))
    n = n or int(min(k * log_uniform(rng, 30, 1500 if rng.random() < 0.8 else 8000), 1.5e6 / d))
    gap = gap or log_uniform(rng, 3.3, 8)
    laws = ["gaussian", "heavy-tailed", "skewed", "flat", "ball", "correlated"]
    law = pick(rng, [*laws, None], [6, 1.5, 1, 1.5, 1, d / 10, 3])
    stretch, widths = pick(rng, [0.1, 0.4, 0.8]), pick(rng, [0, 0.3, 0.7])
    shared = turn(rng, d, stretch) if rng.random() < 0.35 else None
    is_upright = rng.random() < 0.25
    parts, centers, shapes = [], np.empty((0, d)), np.empty((0, d, d))
    for count in sizes(rng, n, k):
        own = law or pick(rng, laws[:5])
        slant = turn(rng, d, stretch) if shared is None else shared
        slant = np.diag(np.linalg.norm(slant, axis=1)) if is_upright else slant
        rows = cloud(rng, count, d, own) @ slant * np.exp(widths * rng.standard_normal())
        rows -= rows.mean(axis=0)
        shape = rows.T @ rows / count * (1.35 if own in ("flat", "ball") else 1)
        shape += np.eye(d) * np.trace(shape) / count
        center = _beside(rng, centers, shapes, shape, gap * rng.uniform(1, 1.4))
        parts.append(rows + center)
        centers, shapes = np.concatenate([centers, [center]]), np.concatenate([shapes, [shape]])
    return stacked(parts)


def _beside(rng, centers, shapes, shape, gap):
    """A place next to one of the clusters, and `gap` deviations or more from each."""
    d = len(shape)
    if not len(centers):
        return np.zeros(d)
    way, base = directions(rng, 1, d)[0], pick(rng, centers)
    spots = base + np.geomspace(0.05, 3000, 160)[:, None] * way
    offsets = spots[None] - centers[:, None]
    axes = offsets @ np.linalg.inv(shapes + shape)
    widths = [np.sqrt(((axes @ own) * axes).sum(axis=2)) for own in (shapes, shape)]
    apart = 2 * (axes * offsets).sum(axis=2) / (widths[0] + widths[1] + 1e-30)
    # In many columns a gap must also show without knowing the covariances.
    plain = (offsets**2).sum(axis=2) * 2 * d / np.trace(shapes + shape, axis1=1, axis2=2)[:, None]
    is_clear = (apart > gap) & (plain > gap**2 * min(d / 8, 1))
    return spots[is_clear.all(axis=0).argmax()]
