"""Tables of curves, rings and flat regions of any outline."""

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist

from generated.draws import cloud, directions, log_uniform, pick, sizes, stacked, turn


def _places(rng, n, is_even):
    """Where rows lie along a curve, from 0 to 1."""
    if is_even:
        places = (np.arange(n) + pick(rng, [0.02, 0.3]) * rng.uniform(-1, 1, n)) / n
        return places + pick(rng, [0, rng.uniform(-0.7, 0.7)]) * places * (1 - places)
    return rng.random(n) if rng.random() < 0.75 else rng.beta(*rng.uniform(1, 2.2, 2), n)


def _across(rng, n, d):
    return cloud(rng, n, d, pick(rng, ["gaussian", "ball"]))


def _curve(rng, n, d, is_even):
    """A bar, an arc, a ring, a wave or a zigzag, of length 10 to 60."""
    t, length = np.linspace(0, 1, 200), log_uniform(rng, 10, 60)
    waves = np.sin(2 * np.pi * (rng.uniform(0.5, 2.5) * t + rng.random())) * rng.uniform(0.4, 1.3)
    bends = [
        0 * t,
        rng.uniform(1.5, 5) * t,
        2 * np.pi * t,
        waves,
        np.sign(waves) * rng.uniform(0.5, 1.1),
    ]
    heading = pick(rng, bends, [2, 3, 2, 1.5, 1])
    path = np.cumsum([np.cos(heading), np.sin(heading)], axis=1) * length / len(t)
    places, rows = _places(rng, n, is_even), np.zeros((n, d))
    rows[:, :2] = np.column_stack([np.interp(places, t, own) for own in path])
    return rows + _across(rng, n, d) * length * log_uniform(rng, 0.002, 0.04)


def curves(rng):
    """Curves and clouds, each pushed as close to the others as a clear gap allows."""
    d, k = pick(rng, [2, 3, 5, 10], [16, 3, 1, 0.5]), int(log_uniform(rng, 1, 9))
    n, is_even = int(k * log_uniform(rng, 70, 2500)), rng.random() < 0.2
    is_upright, parts = rng.random() < 0.2, []
    for count in sizes(rng, n, k, 50):
        if rng.random() < 0.7 or k == 1:
            rows = _curve(rng, count, d, is_even)
        else:
            rows = _across(rng, count, d) * log_uniform(rng, 0.3, 2.5)
        rows = (rows - rows.mean(axis=0)) @ (np.eye(d) if is_upright else turn(rng, d, 0.1))
        parts.append(rows + _clear_of(rng, parts, rows) if parts else rows)
    return stacked(parts)


def _clear_of(rng, parts, rows):
    others = np.concatenate(parts)
    tree, some = cKDTree(others), rows[:: 1 + len(rows) // 150]
    spacings = [
        np.median(cKDTree(p).query(p[:: 1 + len(p) // 40], 5)[0][:, 4]) for p in (rows, *parts)
    ]
    gap = max(spacings[0], np.median(spacings[1:])) * log_uniform(rng, 1.3, 6)
    base, way = pick(rng, parts).mean(axis=0), directions(rng, 1, rows.shape[1])[0]
    for step in np.append(0, np.geomspace(0.5, 300, 45)):
        if (tree.query(some + base + step * way, distance_upper_bound=gap)[0] < gap).mean() < 0.008:
            break
    return base + step * way


def nested(rng):
    """Rings, shells, spiral arms, moons or parallel lines, a unit apart."""
    kind = pick(rng, ["rings", "arms", "moons", "lines"], [4, 2.5, 1.5, 2])
    d, k = (
        pick(rng, [2, 3], [6, 1]),
        2 if kind == "moons" else pick(rng, [1, 2, 3, 4, 5], [1, 5, 4, 2, 1]),
    )
    is_even, width = rng.random() < 0.3, log_uniform(rng, 0.015, 0.16)
    turns, bend, start = (
        rng.uniform(0.7, 2),
        rng.uniform(-0.2, 0.2),
        pick(rng, [0, rng.uniform(0.5, 3)]),
    )
    is_thick = not is_even and rng.random() < (0.5 if kind == "moons" else 0.15)
    width = rng.uniform(0.16, 0.27) if is_thick else width * (0.4 if is_even else 1)
    each, length, parts = log_uniform(rng, 80, 3000), log_uniform(rng, 3, 25), []
    is_by_length, is_shell = rng.random() < 0.5, rng.random() < 0.5
    for j in range(k):
        radius = start + j
        span = {"rings": 6.3 * radius, "arms": 3.2 * turns * k * (turns + 0.6), "moons": 6}.get(
            kind, length
        )
        # A curve needs rows enough that its own gaps are narrower than those beside it.
        n = int(
            max(
                each * ((radius + 1) / k if is_by_length else 1),
                span * (2 if is_even else 60 if is_thick else 12),
            )
        )
        t = _places(rng, n, is_even) if kind != "rings" or is_even else rng.random(n)
        angle, rows = 2 * np.pi * t, np.zeros((n, d))
        if kind == "arms":
            angle, radius = 2 * np.pi * (t * turns + j / k), k * (0.3 + turns * t)
        rows[:, :2] = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
        if kind == "moons":
            rows[:, :2] = np.column_stack(
                [2 * j + 2 * np.cos(np.pi * t), (1 - 2 * j) * 2 * np.sin(np.pi * t) + j]
            )
        elif kind == "lines":
            rows[:, :2] = np.column_stack([length * t, j + bend * length * (2 * t - 1) ** 2])
        elif kind == "rings" and is_shell and d == 3 and n > 50 * radius**2:
            rows = radius * directions(rng, n, d)
        is_core = kind == "rings" and radius == 0
        parts.append(rows + _across(rng, n, d) * (rng.uniform(0.03, 0.2) if is_core else width))
    rows, truth = stacked(parts)
    return (rows @ turn(rng, d, 0.15) if rng.random() < 0.6 else rows), truth


def sheets(rng):
    """Curved sheets, on which some columns follow from others. Most tables have one."""
    rank, n = pick(rng, [1, 2, 3], [2, 3, 1]), int(log_uniform(rng, 200, 20_000))
    d, parts = rank + pick(rng, [1, 2, 5], [4, 1, 1]), []
    for j, count in enumerate(sizes(rng, n, pick(rng, [1, 2, 3], [4, 1, 0.5]), 100)):
        free = cloud(rng, count, rank, pick(rng, ["flat", "ball", "gaussian"], [3, 1, 1]))
        first, second = (free @ rng.standard_normal((rank, d - rank)) / rank for _ in range(2))
        bound = pick(rng, [first * second, np.sin(1.5 * first), (first + 1.7) * (second + 1.7)])
        rows = np.column_stack([free, bound / bound.std(axis=0)])
        rows += pick(rng, [0, log_uniform(rng, 0.01, 0.3)]) * rng.standard_normal(rows.shape)
        parts.append(rows + _clear_of(rng, parts, rows) * 1.1 if j else rows)
    return stacked(parts)


def regions(rng):
    """A random map of countries, evenly filled but for channels along their borders."""
    k, n = int(log_uniform(rng, 2, 11)), int(log_uniform(rng, 400, 14_000))
    seeds = rng.random((int(k * log_uniform(rng, 1.5, 8)) + 1, 2))
    apart = np.linalg.norm(seeds[:, None] - seeds, axis=2)
    country = np.append(np.arange(k + 1), np.full(len(seeds) - k - 1, -1))  # the last is the sea
    while (country < 0).any():
        reach = np.where((country[:, None] >= 0) & (country < 0), apart, np.inf)
        old, new = np.unravel_index(reach.argmin(), reach.shape)
        country[new] = country[old]
    rows = _filling(rng, n)
    distance = np.column_stack([cKDTree(seeds[country == c]).query(rows)[0] for c in range(k + 1)])
    truth, nearest = distance.argmin(axis=1), np.sort(distance, axis=1)
    density = np.exp(-pick(rng, [0, 0.7, 2]) * rng.random(k + 1))
    channel = max(log_uniform(rng, 2.5, 8) / np.sqrt(n * density.mean()), 0.015)
    is_kept = (nearest[:, 1] - nearest[:, 0] > channel) & (truth < k)
    is_kept &= (nearest[:, 0] < log_uniform(rng, 0.12, 1)) & (
        rng.random(len(rows)) < density[truth] / density.max()
    )
    rows, truth = rows[is_kept], truth[is_kept]
    # A channel may cut a country in two, so the truth is what hangs together.
    tree, reach = (
        cKDTree(rows),
        min(0.9 * channel, 2.5 / np.sqrt(n * density.min() / density.max())),
    )
    near = tree.sparse_distance_matrix(tree, reach, output_type="coo_matrix")
    island = connected_components(near, directed=False)[1]
    is_large = np.bincount(island)[island] >= 25
    if not is_large.any():
        return rows, truth
    return rows[is_large], np.unique(island[is_large], return_inverse=True)[1]


def touching(rng):
    """A few small countries, whose borders are only thinned out."""
    rows, k = _filling(rng, int(log_uniform(rng, 250, 2500))), int(log_uniform(rng, 2, 7))
    rows = rows[np.linalg.norm(rows - 0.5, axis=1) < rng.uniform(0.45, 0.7)]
    seeds = max(rng.uniform(0.15, 0.85, (20, k, 2)), key=lambda own: pdist(own).min())
    distance = np.linalg.norm(rows[:, None] - seeds, axis=2) + rng.uniform(0, 0.15, k)
    distance[:, 0] = distance[:, 0] * pick(rng, [1, 1.8]) - 0.05  # which may bend its border
    nearest, spacing = np.sort(distance, axis=1), len(rows) ** -0.5
    depth = (nearest[:, 1] - nearest[:, 0]) / (spacing * log_uniform(rng, 2, 5))
    truth = distance.argmin(axis=1)
    is_kept = rng.random(len(rows)) > rng.uniform(0.6, 1) * np.exp(-(depth**2))
    is_kept &= nearest[:, 0] < np.quantile(nearest[:, 0], rng.uniform(0.6, 1))
    is_kept &= np.bincount(truth, is_kept)[truth] >= 20
    return rows[is_kept] @ turn(rng, 2, 0.2), _from_zero(truth[is_kept])


def blocks(rng):
    """Random blocks of a grid, which make corridors, loops and letters."""
    is_filled = rng.random(rng.integers(3, 10, 2)) < rng.uniform(0.35, 0.7)
    is_filled[0, 0] = True
    shape = is_filled.shape
    # Blocks that meet only at a corner are parted there.
    label = ndimage.label(is_filled)[0].repeat(8, axis=0).repeat(8, axis=1)
    highest = ndimage.maximum_filter(label, 5)
    label[(highest != ndimage.minimum_filter(np.where(label, label, highest.max()), 5))] = 0
    rows = _filling(rng, int(is_filled.size * log_uniform(rng, 40, 400))) * shape
    unevenness, places = pick(rng, [1, 3.5]), []
    for values, side in zip(rows.T, shape, strict=True):
        edges = np.append(0, log_uniform(rng, 1, unevenness, side).cumsum())
        places.append(np.interp(values, edges * side / edges[-1], np.arange(side + 1) * 8 - 1e-9))
    truth = label[tuple(np.array(places, int))]
    is_kept = truth > 0
    rows = rows[is_kept] + pick(rng, [0, 0.04]) * rng.standard_normal((is_kept.sum(), 2))
    return rows @ (turn(rng, 2) if rng.random() < 0.5 else np.eye(2)), _from_zero(truth[is_kept])


def necks(rng):
    """Evenly filled discs, some of which touch or hang together by a thin neck."""
    k = int(log_uniform(rng, 2, 8))
    radii, centers, joints = log_uniform(rng, 0.4, 1.2, k), np.zeros((1, 2)), []
    while (j := len(centers)) < k:
        i, room = rng.integers(j), pick(rng, [0.98, rng.uniform(1, 1.6)], [1, 4])
        spot = centers[i] + room * (radii[i] + radii[j]) * directions(rng, 1, 2)
        if (np.linalg.norm(centers - spot, axis=1) > 0.97 * (radii[:j] + radii[j])).all():
            centers = np.concatenate([centers, spot])
            joints += [(i, j)] * (rng.random() < 0.5)
    low, side = centers.min(axis=0) - 1.2, np.ptp(centers, axis=0).max() + 2.4
    rows = low + side * _filling(rng, int(side**2 * log_uniform(rng, 40, 400)))
    depth = np.linalg.norm(rows[:, None] - centers, axis=2) - radii
    is_kept, crowding = depth.min(axis=1) < 0, [np.empty((0, 2))]
    for i, j in joints:
        way = centers[j] - centers[i]
        nearest = centers[i] + np.clip((rows - centers[i]) @ way / (way @ way), 0, 1)[:, None] * way
        width = rng.uniform(0.04, 0.2) * min(radii[i], radii[j])
        is_neck = (np.linalg.norm(rows - nearest, axis=1) < width) & ~is_kept
        if rng.random() < 0.3:  # as many rows on a thinner neck
            crowding.append(nearest[is_neck] + 0.2 * (rows - nearest)[is_neck])
        else:
            is_kept |= is_neck
    rows = np.concatenate([rows[is_kept], *crowding])
    truth = (np.linalg.norm(rows[:, None] - centers, axis=2) - radii).argmin(axis=1)
    return rows @ turn(rng, 2, 0.2), truth


def strokes(rng):
    """Figures in a row, each of a few thick strokes that cross or meet."""
    k, density, parts = int(log_uniform(rng, 1, 8)), log_uniform(rng, 400, 4000), []
    thickness, room = log_uniform(rng, 0.04, 0.13), log_uniform(rng, 0.1, 0.4)
    for j in range(k):
        rows = _filling(rng, int(density * 2)) * 1.4 - 0.2
        corners, depth = [rng.integers(3, size=2) / 2], np.inf
        for _ in range(rng.integers(2, 7)):
            start, end = pick(rng, corners), rng.integers(3, size=2) / 2
            way = end - start + 1e-3
            nearest = start + np.clip((rows - start) @ way / (way @ way), 0, 1)[:, None] * way
            width = thickness * log_uniform(rng, 0.7, 1.5)
            depth = np.minimum(depth, np.linalg.norm(rows - nearest, axis=1) - width)
            corners.append(end)
        parts.append(rows[depth < 0] + (j * (1 + 3 * thickness + room), 0))
    rows, truth = stacked(parts)
    if k > 1 and rng.random() < 0.4:  # struck through by a far thinner line
        width, length = thickness * rng.uniform(0.15, 0.5), rows[:, 0].max()
        line = rng.random((int(density * width * length * rng.uniform(0.5, 2)), 2)) * (
            length,
            width,
        )
        line[:, 1] += rng.random()
        is_clear = cKDTree(rows).query(line)[0] > density**-0.5
        rows, truth = (
            np.concatenate([rows, line[is_clear]]),
            np.append(truth, np.full(is_clear.sum(), -1)),
        )
    return rows @ turn(rng, 2, 0.3) if rng.random() < 0.5 else rows, truth


def _filling(rng, n):
    """About n points in the unit square: at random, or as evenly as if placed by hand."""
    if rng.random() < 0.7:
        return rng.random((n, 2))
    side = int(np.sqrt(n))
    return (np.indices((side, side)).reshape(2, -1).T + rng.uniform(0.1, 0.9, (side**2, 2))) / side


def _from_zero(labels):
    return np.unique(labels, return_inverse=True)[1]
