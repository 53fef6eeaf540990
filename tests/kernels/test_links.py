import numpy as np
import pytest

from dsmeans.kernels.links import neighbours


def test_by_hand():
    index, distance = neighbours(np.array([[0.0, 0], [2, 0], [5, 0], [0, 3]]), 3)
    assert index[0].tolist() == [1, 3, 2]
    assert distance[0].tolist() == [4, 9, 25]


@pytest.mark.parametrize(("n", "k", "d"), [(40, 1, 1), (500, 10, 2), (40, 39, 20), (333, 6, 5)])
def test_neighbours_equal_numpy(n, k, d):
    points = np.random.default_rng(0).standard_normal((n, d))
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    index, distance = neighbours(points, k)
    assert np.array_equal(index, squares.argsort(axis=1)[:, 1 : k + 1])
    np.testing.assert_allclose(distance, np.take_along_axis(squares, index, 1))
