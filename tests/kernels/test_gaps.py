import numpy as np
import pytest

from dsmeans.clustering.cells import Cells, as_floats
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.nearest.by_seen import BySeen, ToEach
from dsmeans.clustering.nearest.router import Router
from dsmeans.kernels.gaps import sum_seen


def gapped(rng, n, d):
    return np.where(rng.random((n, d)) < 0.3, np.nan, rng.normal(size=(n, d)))


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (203, 2, 5), (77, 11, 38)])
def test_the_nearest_by_seen_values_equals_numpy(n, d, k):
    rng = np.random.default_rng(n)
    rows, cells = gapped(rng, n, d), Cells(np.ones(k), rng.normal(size=(k, d)), rng.random((k, d)))
    index, distance = Router(BySeen(cells.mean, Scale.unit(d), cells.variance)).nearest(rows)
    squares = np.nansum((rows[:, None] - cells.mean) ** 2, axis=2)
    expected = squares.min(axis=1) + (np.isnan(rows) * cells.variance[index]).sum(axis=1)
    assert np.array_equal(index, squares.argmin(axis=1))
    is_empty = np.isnan(rows).all(axis=1)
    assert distance == pytest.approx(np.where(is_empty, np.nan, expected), 1e-4, nan_ok=True)


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (203, 2, 5), (77, 11, 38)])
def test_the_distance_to_each_group_equals_numpy(n, d, k):
    rng = np.random.default_rng(n)
    rows, cells = gapped(rng, n, d), Cells(np.ones(k), rng.normal(size=(k, d)), rng.random((k, d)))
    groups = rng.permutation(k) // 3
    found = ToEach(cells, groups, Scale.unit(d)).squares(as_floats(rows))[:, :n]
    squares = np.nansum((rows - cells.mean[:, None]) ** 2, axis=2)
    squares += np.isnan(rows) @ cells.variance.mean(axis=0)
    squares[:, np.isnan(rows).all(axis=1)] = np.nan
    expected = [squares[groups == group].min(axis=0) for group in range(groups.max() + 1)]
    np.testing.assert_allclose(found, expected, 1e-4, 1e-6)


def test_sums_of_seen_values_equal_numpy():
    rng = np.random.default_rng(0)
    rows, weights, origins = gapped(rng, 90, 5), rng.random(90), rng.normal(size=(3, 5))
    labels = rng.integers(-1, 3, 90)
    sums = sum_seen(as_floats(rows), weights, labels, origins)
    for label, origin in enumerate(origins):
        offsets, own = rows[labels == label] - origin, weights[labels == label, None]
        powers = 0 * offsets + 1, offsets, offsets**2
        assert sums[label] == pytest.approx(np.array([np.nansum(own * p, axis=0) for p in powers]))
