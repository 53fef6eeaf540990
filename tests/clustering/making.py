"""Cells and models whose every figure is known."""

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.from_cells import model_from_labels


def model_of(means, counts=100.0, variance=1.0, **more):
    """A model with one round cluster at each mean, in unscaled units."""
    means = np.array(means, float)
    counts = np.broadcast_to(counts, len(means))
    cells = Cells(counts, means, np.broadcast_to(variance, means.shape))
    return model_from_labels(cells, np.arange(len(means)), Scale.unit(means.shape[1]), **more)


def assert_same_cells(a, b):
    for field in ("count", "mean", "variance"):
        assert np.array_equal(getattr(a, field), getattr(b, field)), field


def assert_holds(cells, rows, weights=None):
    """The cells have the count, mean and variance of the rows."""
    rows, whole = np.asarray(rows, float), cells.pooled()
    mean = np.average(rows, 0, weights)
    np.testing.assert_allclose(whole.count, len(rows) if weights is None else np.sum(weights))
    np.testing.assert_allclose(whole.mean[0], mean, atol=1e-9)
    np.testing.assert_allclose(whole.variance[0], np.average((rows - mean) ** 2, 0, weights))
