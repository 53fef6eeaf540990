"""Turning a row's distance from its prototype into the share of ordinary rows that are nearer."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.sampling import normal_draws, spread_evenly

# The scores at which a model stores the distance. Between them the score is interpolated.
LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999])
# Enough to place the 0.99 level within about 0.0015.
_DRAWS = 4096


def calibrate(offsets: Cells, unit: np.ndarray) -> np.ndarray:
    """The squared distances, in `unit`s, that the shares LEVELS of the rows stay within.

    `offsets` are scaled cells, each with its mean taken from its prototype. Within a cell the
    squared distance has a known mean and variance, and its cube root is close to Gaussian.
    """
    squares, variance = offsets.mean**2, offsets.variance
    mean = np.einsum("ij->i", squares) + offsets.spread
    scatter = np.einsum("ij,ij->i", 4 * squares + 2 * variance, variance)
    relative = np.divide(scatter, 9 * mean**2, out=np.zeros_like(mean), where=scatter > 0)
    cell = spread_evenly(offsets.count, _DRAWS)
    root = np.maximum(1 - relative[cell] + normal_draws(_DRAWS) * np.sqrt(relative[cell]), 0)
    drawn = np.sort((mean / unit)[cell] * root * root * root)
    # Where most rows repeat, so do these distances, and any other row must still rank above them.
    return drawn[(LEVELS * _DRAWS).astype(int)] + 1e-6 * np.arange(1, len(LEVELS) + 1)


def score(distance: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """0 to 1, for squared distances in the units of `calibrate`."""
    scores = np.interp(distance, np.append(0, knots), np.append(0, LEVELS))
    beyond = distance > knots[-1]
    scores[beyond] = 1 - (1 - LEVELS[-1]) * knots[-1] / distance[beyond]
    return scores
