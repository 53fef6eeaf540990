"""Tables like measured ones: hidden causes, seen through skewed, rounded or yes/no columns."""

import numpy as np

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
    """Logs of machines. A kind of event holds some columns fixed, and lets others run or burst."""
    k, d = int(log_uniform(rng, 1, 12)), int(log_uniform(rng, 6, 40))
    shares = rng.dirichlet(np.full(k, pick(rng, [0.4, 2])))
    top, stillness, parts = log_uniform(rng, 8, 600, d), rng.uniform(0.1, 2), []
    for count in np.maximum(shares * log_uniform(rng, 1000, 25_000), 30).astype(int):
        fixed = stillness * pick(rng, [1, 20], [3, 1])
        causes = cloud(rng, count, 2, pick(rng, ["flat", "gaussian", "skewed"]))
        rows = np.tile(pick(rng, [0.3, 1]) * rng.random(d) < 0.3, (count, 1)) * rng.choice(
            [1, 0.5], d
        )
        for column in rows.T:
            style = pick(rng, ["fixed", "runs", "bursts", "rare"], [fixed, 0.6, 0.2, 0.2])
            if style == "runs":
                run = causes @ rng.standard_normal(2) + pick(rng, [0, 0.3]) * rng.standard_normal(
                    count
                )
                column[:] = np.clip(rng.random() + log_uniform(rng, 0.01, 0.15) * run, 0, 1)
            elif style == "bursts":
                column += 0.02 * rng.lognormal(0, rng.uniform(0.5, 1.5), count)
            elif style == "rare":
                is_hit = rng.random(count) < log_uniform(rng, 0.002, 0.1)
                column += is_hit * 0.05 * rng.standard_t(2, count)
        parts.append(np.round(rows * top))
    return stacked(parts)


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
