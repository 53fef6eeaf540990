"""Single clouds, and small aids for drawing at random."""

import numpy as np

CLOUDS = ("gaussian", "flat", "ball", "skewed", "heavy-tailed", "whole-number", "correlated")


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def pick(rng, choices, weights=None):
    shares = None if weights is None else np.divide(weights, np.sum(weights))
    return choices[rng.choice(len(choices), p=shares)]


def directions(rng, n, d):
    rows = rng.standard_normal((n, d))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def turn(rng, d, stretch=0.0):
    """A random rotation, after stretching each axis by a log-normal factor."""
    axes = np.linalg.qr(rng.standard_normal((d, d)))[0]
    return np.exp(stretch * rng.standard_normal((d, 1))) * axes


def cloud(rng, n, d, kind):
    """n rows around 0 with one peak, and a spread of about 1."""
    rows = rng.standard_normal((n, d), np.float32)
    if kind == "flat":
        return rng.uniform(-1.7, 1.7, (n, d))
    if kind == "ball":
        return np.sqrt(d + 2) * directions(rng, n, d) * rng.random((n, 1)) ** (1 / d)
    if kind == "heavy-tailed" and rng.random() < 0.25:
        return rng.laplace(0, 0.7, (n, d))
    if kind == "heavy-tailed":
        freedom = rng.uniform(2.5, 8)
        return rows / np.sqrt(rng.chisquare(freedom, (n, pick(rng, [1, d]))) / freedom)
    if kind == "skewed" and rng.random() < 0.3:
        shape = rng.uniform(0.8, 4)
        return (rng.gamma(shape, size=(n, d)) - shape) / np.sqrt(shape)
    if kind == "skewed":
        skew = rng.uniform(0.2, 1.1) * rng.uniform(0.7, 1, d)
        return np.expm1(skew * rows) / (skew * np.exp(skew**2 / 2))
    if kind == "whole-number":
        if rng.random() < 0.5:
            return rng.poisson(log_uniform(rng, 0.5, 30), (n, d)).astype(float)
        return np.round(
            (rows if rng.random() < 0.7 else cloud(rng, n, d, "flat")) * log_uniform(rng, 1, 12)
        )
    if kind == "correlated":
        if rng.random() < 0.4:
            return rows @ rng.standard_normal((d, d), np.float32) / np.sqrt(d)
        rank = min(d, int(log_uniform(rng, 1, 60)))
        strength = np.arange(1, rank + 1) ** -rng.uniform(0, 1.2)
        loadings = rng.standard_normal((rank, d)) * (strength / np.linalg.norm(strength))[:, None]
        return rng.standard_normal((n, rank)) @ loadings + log_uniform(rng, 0.03, 1) * rows
    return rows


def stacked(parts):
    """The rows of all parts, and which part each is from."""
    return np.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def sizes(rng, n, k, fewest=15):
    """The rows of k groups: alike, uneven or very uneven."""
    shares = rng.dirichlet(np.full(k, pick(rng, [1e4, 20, 4, 1.2], [3, 2, 3, 2])))
    return np.maximum(shares * n, fewest).astype(int)
