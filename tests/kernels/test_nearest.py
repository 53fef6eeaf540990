import numpy as np
import pytest

from dsmeans.clustering.cells import read_only
from dsmeans.kernels.nearest import Targets, confirm, search


def run_search(
    rows, centers, order=None, runs=None, spans=None, view=None, dtype=np.float32, by_norms=False
):
    rows, centers = read_only(np.array(rows, dtype)), np.array(centers, np.float32)
    d = rows.shape[1]
    first, origin, factor = view or (0, np.zeros(d), np.ones(d))
    bases = (centers**2).sum(axis=1) * by_norms
    targets = Targets(
        first,
        np.array(origin, float),
        np.array(factor, float),
        centers,
        by_norms,
        bases,
        np.array(spans or [0, len(centers)]),
    )
    order = np.array(range(len(rows)) if order is None else order, np.uint32)
    index, distance = np.full(len(rows), -7, np.int32), np.full(len(rows), -7, np.float32)
    search(rows, order, np.array(runs or [0, len(order)]), tuple(targets), index, distance)
    return index, distance


def test_search_by_hand():
    index, distance = run_search([[0, 1], [7, 4], [-3, 14]], [[0, 0], [10, 0], [0, 10]])
    assert index.tolist() == [0, 1, 2]
    assert distance.tolist() == [1, 25, 25]


@pytest.mark.parametrize("n_points", [0, 1, 31, 32, 33, 130])
@pytest.mark.parametrize(("k", "d"), [(1, 1), (15, 2), (16, 3), (17, 17), (200, 70)])
@pytest.mark.parametrize("by_norms", [False, True])
def test_search_equals_numpy_around_every_block_size(n_points, k, d, by_norms):
    rng = np.random.default_rng(0)
    points, centers = rng.standard_normal((n_points, d)), rng.standard_normal((k, d))
    squares = ((points[:, None] - centers) ** 2).sum(axis=2)
    index, distance = run_search(points, centers, by_norms=by_norms)
    assert np.array_equal(index, squares.argmin(axis=1))
    np.testing.assert_allclose(distance, squares.min(axis=1), rtol=1e-4, atol=1e-6 * by_norms)


def test_each_run_searches_its_own_centres_and_other_points_are_untouched():
    centers = np.arange(48.0)[:, None]
    index, distance = run_search(
        [[40], [3], [20], [9]], centers, order=[2, 0, 1], runs=[0, 2, 3], spans=[0, 16, 48]
    )
    assert index.tolist() == [15, 16, 15, -7]
    assert distance.tolist() == [625, 169, 25, -7]


def test_close_centres_far_from_the_origin_are_told_apart():
    centers = [[1e5, 1e5], [1e5 + 0.25, 1e5]]
    assert run_search(centers, centers)[0].tolist() == [0, 1]


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("by_norms", [False, True])
def test_a_bad_point_is_infinitely_far_from_a_real_centre(bad, by_norms):
    index, distance = run_search([[0, bad], [5, 5]], [[0, 0], [5, 4], [9, 9]], by_norms=by_norms)
    assert distance.tolist() == [np.inf, 1]
    assert 0 <= index[0] < 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_only_the_chosen_columns_count_and_they_are_scaled(dtype):
    view = 1, [100, 1], [0.1, 2]
    index, distance = run_search(
        [[np.nan, 130, 3, np.nan]], [[0, 0], [3, 2]], view=view, dtype=dtype
    )
    assert (index.item(), distance.item()) == (1, pytest.approx(4))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [1, 8, 19])
def test_confirm_equals_numpy(dtype, d):
    rng = np.random.default_rng(0)
    rows, centers, factor = (
        rng.normal(size=(99, d)).astype(dtype),
        rng.random((5, d)),
        rng.random(d),
    )
    rows[7, -1] = np.nan
    index, distance = rng.integers(5, size=99, dtype=np.int32), np.zeros(99, np.float32)
    safe = rng.random(5) * d / 2
    origin = rng.random(d)
    in_type = (own.astype(dtype) for own in (origin, factor, centers))
    unsure = confirm(read_only(rows), *in_type, safe, index, distance)
    expected = (((rows - origin) * factor - centers[index]) ** 2).sum(axis=1)
    np.testing.assert_allclose(distance, expected, rtol=1e-4, atol=1e-6)
    assert np.array_equal(unsure, np.flatnonzero(~(expected < safe[index])))
