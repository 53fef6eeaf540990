"""Columns that only repeat others. They would count twice, and pass for a tie."""

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS
from dsmeans.clustering.frame.resolution import EXACT
from dsmeans.clustering.sampling import normal_draws

# The ranks of a band may be this much more scattered than those of an unbroken run.
_BAND_SLACK = 0.1


def originals(mean: np.ndarray, is_flag: np.ndarray) -> np.ndarray:
    """(d,): for each column of (m, d) means, the column that it repeats, or itself."""
    original, own = _first_copies(mean), np.arange(len(is_flag))
    flags, others = (own[(original == own) & kind] for kind in (is_flag, ~is_flag))
    if len(flags) and len(others):
        band, source = _bands(mean[:, flags], mean[:, others])
        original[flags[band]] = others[source]
    return original[original]


def families(mean: np.ndarray, is_flag: np.ndarray) -> np.ndarray:
    """(d,): one label for adjacent flags of which no row has two, like the levels of a category."""
    family, total = np.arange(mean.shape[1]), np.zeros(len(mean))
    for j in np.flatnonzero(is_flag):
        if j and is_flag[j - 1] and np.abs(total + mean[:, j] - 0.5).max() < 0.5 + EXACT:
            family[j], total = family[j - 1], total + mean[:, j]
        else:
            total = mean[:, j]
    return family


def _first_copies(mean: np.ndarray) -> np.ndarray:
    """(d,): for each column, the first that is the same but for its units."""
    offsets = mean - mean.mean(axis=0)
    probes = normal_draws(3, len(mean))
    prints = probes @ offsets / np.sqrt(np.einsum("ij,ij->j", offsets, offsets) + 1e-300)
    prints *= np.sign(prints[0])
    order = prints[0].argsort()
    kind = np.append(0, np.abs(np.diff(prints[:, order])).max(axis=0) > 1e-5).cumsum()
    first = np.minimum.reduceat(order, np.flatnonzero(np.diff(kind, prepend=-1)))
    return np.where(prints[0] == 0, np.arange(len(order)), first[kind][order.argsort()])


def _bands(flags: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flags that only mark a range of another column, as an age group does, and that column."""
    shuffled = np.random.default_rng(0).permutation(len(flags))  # which breaks ties
    ranks = others[shuffled].argsort(axis=0, kind="stable").argsort(axis=0).astype(float)
    is_set = (2 * flags > flags.min(axis=0) + flags.max(axis=0))[shuffled].T
    n = np.maximum(is_set.sum(axis=1), 1)[:, None]
    # n ranks in a run have the least variance that so many can have, (n² - 1) / 12.
    excess = 12 * (is_set @ ranks**2 / n - (is_set @ ranks / n) ** 2) - (n**2 - 1)
    fewer = np.minimum(n, len(flags) - n)[:, 0]
    at = np.flatnonzero((excess.min(axis=1) < _BAND_SLACK * fewer**2) & (fewer >= MIN_ROWS))
    return at, excess.argmin(axis=1)[at]
