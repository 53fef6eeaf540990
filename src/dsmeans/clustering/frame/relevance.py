"""Which columns tell something: about the others, or by a valley of their own.

A noise column hides clusters, and an independent flag splits them.
"""

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS, Cells
from dsmeans.clustering.frame.resolution import EXACT, FEW_DISTINCT
from dsmeans.clustering.frame.scale import say_of
from dsmeans.clustering.sampling import median, normal_draws
from dsmeans.kernels.structure import RANKS, TABLES, contingencies, rank, valleys, widest_gaps

# The columns are judged by about this many values, from so few to so many cells.
_VALUES, _CELLS_READ = 1 << 15, (256, 1024)
# About this many pairs of columns are compared, each column with so few to so many others.
_TESTS, _PARTNERS = 1024, (8, 24)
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
# Of a column's variance, some share lies between the cells. A silent column is left out if its
# share is under this many times the highest.
_SHOWN = 0.3


def cells_read(n_columns: int) -> int:
    return int(np.clip(_VALUES // n_columns, *_CELLS_READ))


def telling_columns(
    cells: Cells, step: np.ndarray, is_flag: np.ndarray, family: np.ndarray
) -> np.ndarray:
    """(d,): whether to use each column of scaled cells.

    Those of one `family` are levels of the same category.
    """
    if min(cells.mean.shape) < 2:
        return np.ones(cells.n_columns, bool)
    # If a sample of many columns all tell something, the few that do not can do little harm.
    is_probed = is_flag | (np.arange(len(step)) % (1 + len(step) // _PARTNERS[1]) == 0)
    if len(step) >= 2 * max(int(is_probed.sum()), _PARTNERS[1]):
        about = step[is_probed], is_flag[is_probed], family[is_probed]
        if _scores(cells.in_columns(is_probed), *about)[0].min() >= _TELLING:
            return np.ones(cells.n_columns, bool)
    score, partners, tests = _scores(cells, step, is_flag, family)
    is_silent = score < _TELLING
    is_idle = is_silent & (score.max() > _LOUDER * (1 + np.maximum(score, 0)))
    # A few piles show no valleys or ties to speak of, and yet any column may part two of them.
    is_idle &= len(cells) >= FEW_DISTINCT or cells.variance.max() > EXACT
    shown = (between := cells.mean.var(axis=0)) / (between + cells.variance.mean(axis=0) + EXACT)
    is_idle |= is_silent & (shown < _SHOWN * shown.max())
    is_idle |= is_silent & is_flag & ~is_flag.all()
    for kind in (is_flag, ~is_flag):
        faint = tests[:, :, is_silent & kind][..., is_silent[partners]].sum(axis=(2, 3))
        if _errors(*faint / 2).max() > _FAINT:  # a pair may be tested from both sides
            is_idle &= ~kind
    return ~is_idle


def _scores(
    cells: Cells, step: np.ndarray, is_flag: np.ndarray, family: np.ndarray
) -> tuple[np.ndarray, ...]:
    """How much each column tells, the columns that it was compared with, and those tests."""
    mean, deviation = np.ascontiguousarray(cells.mean.T), np.sqrt(cells.variance.T, order="C")
    own = _own_structure(mean, np.sqrt(3 * deviation**2 + step[:, None] ** 2 / 4), cells)
    partners = np.argsort(-own, kind="stable")[: np.clip(_TESTS // len(own), *_PARTNERS)]
    strangers = family[:, None] != family[partners]
    tests = _contingencies(mean, deviation, cells, is_flag, partners) * strangers
    ties = _errors(*tests).max(axis=(0, 2)) - np.sqrt(2 * np.log(TABLES * len(partners)))
    # Weak ties to many partners count too. Partners that are alike make such a sum less sure.
    all_ties = _errors(*tests.sum(axis=3)).max(axis=0) - _FAINT
    return np.maximum(own, np.maximum(ties, all_ties)), partners, tests


def _own_structure(mean: np.ndarray, half_width: np.ndarray, cells: Cells) -> np.ndarray:
    """(d,): how far a dip or an empty stretch in each column passes what chance makes."""
    order, tail = mean.argsort(axis=1), len(cells) // 50
    bulk = np.take_along_axis(mean, order[:, [tail, -1 - tail]], axis=1)
    span = bulk.mean(axis=1, keepdims=True) + np.maximum(np.diff(bulk), 1) * (-0.7, 0.7)
    dips = valleys(mean, half_width, say_of(cells), span)
    gaps = widest_gaps(mean, half_width, cells.count / MIN_ROWS, order)
    return np.maximum(dips - _CHANCE_DIP, _TELLING * gaps / _GAP - 1)


def _contingencies(
    mean: np.ndarray, deviation: np.ndarray, cells: Cells, is_flag: np.ndarray, partners: np.ndarray
) -> np.ndarray:
    """Of rows drawn from the cells, since the means of wide cells would crowd in the middle."""
    weights, (d, m) = say_of(cells), mean.shape
    n_draws = max(1, min(int(median(weights * (cells.spread > 0))), cells_read(d) // m))
    drawn = (mean[:, None] + deviation[:, None] * normal_draws(d, n_draws, m)).reshape(d, -1)
    # Or flags would seem tied, since a cell that is mixed in one is often mixed in the others.
    middle = (mean[is_flag].min(axis=1) + mean[is_flag].max(axis=1)) / 2
    drawn[is_flag] = drawn[is_flag] > middle[:, None]
    edges = np.sort(drawn, axis=1).take(np.arange(1, RANKS) * n_draws * m // RANKS, axis=1)
    weights = np.tile(weights * (weights.sum() / (weights @ weights)), n_draws)
    return contingencies(rank(drawn, edges), partners, weights)


def _errors(squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The cube root of a chi-square is close to Gaussian (Wilson and Hilferty)."""
    freedom = np.maximum(freedom, 1)
    return (np.cbrt(squares / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
