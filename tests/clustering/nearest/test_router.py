import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.nearest.router import Router
from dsmeans.clustering.nearest.shortcuts import ByGuess, ByHubs
from dsmeans.clustering.search import Flat
from dsmeans.clustering.work import count_distances
from tests.clustering.making import assert_holds

SCALE = Scale(np.array([0.0, 500, -4]), np.array([1.0, 100, 0.5]))


def draw(n_rows, seed):
    return np.random.default_rng(seed).normal(SCALE.center, SCALE.spread, (n_rows, 3))


def squares(rows, centers):
    return (((rows[:, None] - centers) / SCALE.spread) ** 2).sum(axis=2)


@pytest.mark.parametrize("n_rows", [0, 1, 70_001])
def test_nearest_equals_numpy(n_rows):
    rows, centers = draw(n_rows, 0), draw(20, 1)
    index, distance = Router(Flat(centers, SCALE)).nearest(rows)
    expected = squares(rows, centers)
    np.testing.assert_allclose(distance, expected.min(axis=1), atol=1e-4)
    np.testing.assert_allclose(distance, expected[np.arange(n_rows), index], atol=1e-4)


@pytest.mark.parametrize("finder", [Flat, ByHubs])
def test_absorb_sums_each_row_within_reach_once_and_lists_the_others(finder):
    rows, centers = draw(70_001, 0), draw(90, 1)
    weights = np.random.default_rng(0).random(len(rows))
    rows[50_000, 1] = np.nan
    index, cells, far = Router(finder(centers, SCALE)).absorb(rows, weights, np.ones(90), 0.5)
    expected = squares(rows, centers)
    near = expected.min(axis=1) <= 1
    assert np.array_equal(far, np.flatnonzero(~near))
    assert (expected[near, index[near]] <= 1).all()
    for center in range(90):
        mine = near & (index == center)
        if mine.any():
            assert_holds(cells.take([center]), rows[mine], weights[mine])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("side", [3, 30], ids=["overlapping", "far apart"])
@pytest.mark.parametrize(("k", "d"), [(60, 24), (200, 8)], ids=["by columns", "by hubs"])
def test_guessing_gives_the_nearest_centre_also_for_rows_that_mislead_it(side, k, d, kind):
    rng, scale = np.random.default_rng(0), Scale.unit(d)
    centers = rng.uniform(0, side, (k, d))
    rows = centers[rng.integers(k, size=5000)] + rng.standard_normal((5000, d))
    rows[:1000] = rng.uniform(0, side, (1000, d))
    rows[3, -1] = np.nan
    rows = rows.astype(kind)
    guessed = Router(ByGuess(Cells.from_rows(centers), np.full(k, d), scale)).nearest(rows)
    exact = Router(Flat(centers, scale)).nearest(rows)
    assert np.array_equal(guessed[0], exact[0])
    np.testing.assert_allclose(guessed[1], exact[1], rtol=1e-3)


def test_distances_are_counted_in_nested_blocks_and_across_threads():
    router = Router(Flat(draw(20, 1), SCALE))
    with count_distances() as outer:
        router.nearest(draw(10, 0))
        with count_distances() as inner:
            router.nearest(draw(100_000, 0))
    router.nearest(draw(10, 0))
    assert (inner.distance_calls, outer.distance_calls) == (2_000_000, 2_000_200)
