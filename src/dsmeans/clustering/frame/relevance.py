"""Which columns tell something: about the others, or by a valley of their own.

A noise column hides clusters, an independent flag splits them, and a copy counts twice.
"""

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS, Cells
from dsmeans.clustering.frame.scale import say_of
from dsmeans.clustering.sampling import normal_draws
from dsmeans.kernels.structure import RANKS, TABLES, contingencies, valleys

# Each column is compared with at most this many others.
_PARTNERS = 24
# A column tells something if a test passes the best of as many on noise by this many errors.
_TELLING = 1.5
# Silence is held against a column only if another's score is this many times 1 more than its.
_LOUDER = 2.0
# Silent columns all stay if their ties to each other add up to this many errors.
_FAINT = 3.5
# The deepest dip that the histogram of one cloud usually shows, in standard errors.
_CHANCE_DIP = 2.6
# An empty stretch of this many deviations is about as telling, however few the rows.
_GAP = 0.75


def telling_columns(
    cells: Cells, step: np.ndarray, is_flag: np.ndarray, family: np.ndarray
) -> np.ndarray:
    """(d,): whether to use each column of scaled cells.

    Those of one `family` are levels of the same category.
    """
    if min(cells.mean.shape) < 2:
        return np.ones(cells.n_columns, bool)
    mean, weights = np.ascontiguousarray(cells.mean.T), say_of(cells)
    half_width = np.sqrt(3 * cells.variance.T + step[:, None] ** 2 / 4, order="C")
    own = _valleys(mean, half_width, weights) - _CHANCE_DIP
    own = np.maximum(own, _TELLING * _widest_gaps(mean, half_width, cells.count) / _GAP - 1)
    partners = np.argsort(-own, kind="stable")[:_PARTNERS]
    strangers = family[:, None] != family[partners]
    # A row is drawn from each cell, since the means of wide cells would crowd in the middle.
    drawn = mean + np.sqrt(cells.variance.T) * normal_draws(*mean.shape)
    tests = _contingencies(drawn, weights, partners) * strangers
    ties = _errors(*tests).max(axis=(0, 2)) - np.sqrt(2 * np.log(TABLES * len(partners)))
    # Weak ties to many partners count too. Partners that are alike make such a sum less sure.
    all_ties = _errors(*tests.sum(axis=3)).max(axis=0) - _FAINT
    score = np.maximum(own, np.maximum(ties, all_ties))
    is_silent = score < _TELLING
    is_idle = is_silent & (score.max() > _LOUDER * (1 + np.maximum(score, 0)))
    is_idle |= is_silent & is_flag & ~is_flag.all()
    for kind in (is_flag, ~is_flag):
        faint = tests[:, :, is_silent & kind][..., is_silent[partners]].sum(axis=(2, 3))
        if _errors(*faint / 2).max() > _FAINT:  # a pair may be tested from both sides
            is_idle &= ~kind
    return ~is_idle


def are_first_copies(mean: np.ndarray) -> np.ndarray:
    """(d,): False for a column that is an earlier one in other units."""
    offsets = mean - mean.mean(axis=0)
    probes = normal_draws(3, len(mean))
    prints = probes @ offsets / np.sqrt(np.einsum("ij,ij->j", offsets, offsets) + 1e-300)
    prints *= np.sign(prints[0])
    order = prints[0].argsort()
    kind = np.append(0, np.abs(np.diff(prints[:, order])).max(axis=0) > 1e-5).cumsum()
    is_first = np.zeros(len(order), bool)
    is_first[np.minimum.reduceat(order, np.flatnonzero(np.diff(kind, prepend=-1)))] = True
    return is_first | (prints[0] == 0)


def _valleys(mean: np.ndarray, half_width: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # The histogram spans the bulk and a margin. Cells beyond it pile up at its ends.
    tail, ordered = mean.shape[1] // 50, np.sort(mean, axis=1)
    low, high = ordered[:, [tail]], ordered[:, [-1 - tail]]
    span = 1.4 * np.maximum(high - low, 1)
    place = np.clip((mean - (low + high) / 2) / span + 0.5, 0.01, 0.99)
    return valleys(place, half_width / span, weights)


def _widest_gaps(mean: np.ndarray, half_width: np.ndarray, count: np.ndarray) -> np.ndarray:
    """(d,): the widest empty stretch with rows enough for a cluster on both sides."""
    order = mean.argsort(axis=1)
    mean, half_width = (np.take_along_axis(own, order, 1) for own in (mean, half_width))
    ends, below = np.maximum.accumulate(mean + half_width, 1), count[order].cumsum(axis=1)[:, :-1]
    gaps = (mean - half_width)[:, 1:] - ends[:, :-1]
    return (gaps * (np.minimum(below, count.sum() - below) >= MIN_ROWS)).max(axis=1)


def _contingencies(values: np.ndarray, weights: np.ndarray, partners: np.ndarray) -> np.ndarray:
    ranks = np.zeros(values.shape, np.uint8)
    for edge in np.sort(values, axis=1).T[np.arange(1, RANKS) * len(weights) // RANKS, :, None]:
        ranks += values > edge
        ranks += values >= edge  # so that tied values get the middle of their ranks
    return contingencies(ranks // 2, partners, weights * (weights.sum() / (weights @ weights)))


def _errors(squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The cube root of a chi-square is close to Gaussian (Wilson and Hilferty)."""
    freedom = np.maximum(freedom, 1)
    return (np.cbrt(squares / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
