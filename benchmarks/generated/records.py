"""Tables like measured ones: hidden causes, seen through skewed, rounded or yes/no columns."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from generated.blobs import unlike_blobs
from generated.draws import cloud, directions, log_uniform, pick, sizes, stacked, turn


def measurements(rng):
    """Classes in a few hidden factors, which many columns reflect."""
    d = int(log_uniform(rng, 4, 40) if rng.random() < 0.75 else log_uniform(rng, 40, 500))
    k = pick(rng, [1, 2, 3, 4, 6, 8, 12], [1.5, 4, 4, 2, 2, 1.5, 1.5])
    n = int(min(k * log_uniform(rng, 20, 700), 1e6 / d)) + 40
    rank = int(min(d, log_uniform(rng, 2, 5 + 2 * k)))
    hidden, truth = unlike_blobs(rng, rank, n, k, log_uniform(rng, 2.8, 5.5))
    within = np.sqrt(np.mean([hidden[truth == j].var(axis=0) for j in range(k)]))
    loadings = rng.standard_normal((rank, d)) * (rng.random((rank, d)) < pick(rng, [0.4, 1]))
    rows = hidden / within @ loadings / np.sqrt(rank)
    noise = log_uniform(rng, 0.1, 0.7 * np.sqrt(d / rank) ** 0.7) * np.exp(
        0.3 * rng.standard_normal(d)
    )
    noise = noise * np.exp(pick(rng, [0, 0.3, 0.5]) * rng.standard_normal((k, 1)) - 0.1)[truth]
    rows += noise * cloud(rng, len(rows), d, pick(rng, ["gaussian", "heavy-tailed"], [3, 1]))
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    styles = rng.dirichlet([1.5, 0.5, 0.4, 0.3, 0.2])
    for column in rows.T:
        style = pick(rng, ["plain", "skewed", "rounded", "flag", "floored"], styles)
        if style == "skewed":
            column[:] = np.exp(rng.uniform(0.2, 0.8) * column)
        elif style == "rounded":
            column[:] = np.round(column * log_uniform(rng, 0.8, 8))
        elif style == "flag" and d >= 8:
            column[:] = column > rng.uniform(-1, 1)
        elif style == "floored":
            column[:] = np.maximum(column, rng.uniform(-1.3, 0.3))
    return rows, truth


def topics(rng):
    """Embeddings: each topic is a direction, held more or less strongly, with themes of its own."""
    k, d = pick(rng, [1, 2, 3, 5, 8, 12], [1, 2, 2, 3, 2, 1]), int(log_uniform(rng, 40, 400))
    truth = np.repeat(np.arange(k), sizes(rng, min(k * log_uniform(rng, 80, 1000), 1e6 / d), k, 50))
    n, looseness, rank = len(truth), rng.uniform(0.15, 0.3), int(log_uniform(rng, 3, 20))
    strength = rng.gamma(looseness**-2, looseness**2, (n, 1))
    rows = strength * (log_uniform(rng, 3.5, 7) * directions(rng, k, d))[truth]
    for j in range(k):
        themes = directions(rng, rank, d) * (np.arange(1, rank + 1) ** -0.5)[:, None]
        held = cloud(rng, np.sum(truth == j), rank, pick(rng, ["gaussian", "skewed"]))
        rows[truth == j] += rng.uniform(1, 2.2) * held @ themes
    decay = np.arange(1, d + 1) ** -rng.uniform(0, 0.4)
    rows += rng.uniform(0.5, 1) * cloud(rng, n, d, "gaussian") * decay @ turn(rng, d)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) ** rng.integers(2)
    if rng.random() < 0.5:  # principal components
        axes = np.linalg.eigh(np.cov(rows.T))[1][:, ::-1]
        rows = rows @ axes[:, : int(log_uniform(rng, 2 * k + 2, 100))]
    return rows, truth


def telemetry(rng):
    """Logs of machines. A kind of event holds some columns fixed, and lets others run or burst.

    Kinds are variations on each other. A few are floods, and many are rare.
    """
    k, d = int(log_uniform(rng, 1, 30)), int(log_uniform(rng, 6, 45))
    shares = rng.dirichlet(np.full(k, pick(rng, [0.25, 0.5, 2])))
    top = np.where(rng.random(d) < rng.uniform(0, 0.4), 1, log_uniform(rng, 8, 600, d))
    stillness, busy, parts = log_uniform(rng, 0.2, 5), rng.uniform(0.15, 0.5), []
    usual = [np.zeros(d)]
    for count in np.maximum(shares * log_uniform(rng, 1000, 20_000), 30).astype(int):
        own = pick(rng, usual).copy()
        while min(np.count_nonzero(np.abs(own - other) > 0.3) for other in usual) < 3 + d // 16:
            j = rng.integers(d)
            own[j] = (rng.random() < busy) * (1 if top[j] == 1 else pick(rng, [1, rng.random()]))
            if rng.random() < 1e-3:  # no room is left
                return stacked(parts or [np.zeros((0, d))])
        usual.append(own)
        fixed = stillness * pick(rng, [1, 40], [3, 1])
        causes = cloud(rng, count, 2, pick(rng, ["flat", "gaussian", "skewed"]))
        rows = np.tile(own, (count, 1))
        for column, is_flag in zip(rows.T, top == 1, strict=True):
            style = pick(rng, ["fixed", "runs", "bursts", "rare"], [fixed, 0.6, 0.2, 0.3])
            is_hit = rng.random(count) < log_uniform(rng, 0.002, 0.1)
            if is_flag and style != "fixed":
                column[:] = np.abs(column - is_hit)
            elif style == "runs":
                run = causes @ rng.standard_normal(2)
                run += pick(rng, [0, 0.3, 1]) * rng.standard_normal(count)
                column[:] = np.clip(column + log_uniform(rng, 0.01, 0.15) * run, 0, 1)
            elif style == "bursts":
                column += 0.02 * rng.lognormal(0, rng.uniform(0.5, 1.5), count)
            elif style == "rare":
                column += is_hit * 0.05 * np.abs(rng.standard_t(2, count))
        if rng.random() < 0.3:  # One setting has two values, such as the size of a packet.
            is_other = rng.random(count) < rng.uniform(0.05, 0.5)
            rows[is_other, rng.choice(d, p=top / top.sum())] += log_uniform(rng, 0.05, 0.5)
        parts.append(np.round(rows * top))
    return stacked(parts)


def sensors(rng):
    """Readings that wander slowly, while a few columns jump between the states of a machine."""
    n, d, k = (
        int(log_uniform(rng, 1000, 15_000)),
        rng.integers(2, 8),
        pick(rng, [1, 2, 3], [1, 3, 1]),
    )
    n_spells = int(log_uniform(rng, 4 * k, 60))
    states = np.append(np.arange(k), rng.choice(k, n_spells - k, p=rng.dirichlet(np.full(k, 3))))
    truth = rng.permutation(states)[
        np.sort(rng.random(n_spells - 1) * n).searchsorted(np.arange(n))
    ]
    rows = gaussian_filter1d(
        rng.standard_normal((n, d)).cumsum(axis=0), log_uniform(rng, 0.3, 20), 0
    )
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    memory = np.exp(-1 / log_uniform(rng, 20, 300))
    rows += lfilter([1 - memory], [1, -memory], truth)[:, None] * rng.normal(
        0, pick(rng, [0, 1]), d
    )
    rows += log_uniform(rng, 0.005, 0.2) * rng.standard_normal((n, d))
    for column in rows.T[: pick(rng, [1, 2], [3, 1])]:
        column[:] = column if rng.random() < 0.5 else rng.standard_normal(n)
        column += gaussian_filter1d(truth * log_uniform(rng, 6, 15), log_uniform(rng, 0.1, 3))
        column[:] = np.maximum(column, pick(rng, [-9, 0.5], [2, 1]))  # as light is at night
    return rows, np.unique(truth, return_inverse=True)[1]


def answers(rng):
    """Profiles of yes/no answers or categories, with some answers changed."""
    k = pick(rng, [1, 2, 3, 4, 6, 8], [1.5, 3, 3, 2, 1, 1])
    n_levels = pick(rng, [2, 2, 3, 4])
    questions = int(log_uniform(rng, 4 + k // 2, 30))
    profiles = max(
        rng.integers(n_levels, size=(30, k, questions)),
        key=lambda p: np.sort((p[:, None] != p).sum(axis=2).ravel())[min(k, k * k - 1)],
    )
    apart = np.sort((profiles[:, None] != profiles).sum(axis=2).ravel())[k] if k > 1 else 20
    changed = rng.uniform(0.1, 1) * min(0.04 * apart, 0.45) if k > 1 else rng.uniform(0.3, 1)
    changed = changed * rng.uniform(0.5, 1.5, questions)
    truth = np.repeat(np.arange(k), sizes(rng, k * log_uniform(rng, 20, 2000), k, 10))
    size = len(truth), questions
    rows = np.where(rng.random(size) < changed, rng.integers(n_levels, size=size), profiles[truth])
    rows = rows if n_levels == 2 else np.eye(n_levels)[rows].reshape(len(rows), -1)
    return rows.astype(float), truth


def piles(rng):
    """A few distinct rows, each repeated many times."""
    k, d = int(log_uniform(rng, 2, 13)), pick(rng, [1, 2, 3, 6])
    spots = rng.uniform(0, 100, (k, d))
    spots = pick(
        rng, [spots, spots.round(), np.eye(k), 10.0 * np.arange(min(k, 5))[:, None]], [3, 2, 1, 1]
    )
    spots = np.unique(spots, axis=0)
    counts = sizes(rng, len(spots) * log_uniform(rng, 15, 3000), len(spots), 8)
    return stacked([np.tile(spot, (count, 1)) for spot, count in zip(spots, counts, strict=True)])
