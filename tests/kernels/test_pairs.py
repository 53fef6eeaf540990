import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.kernels import pairs
from dsmeans.kernels.labels import sort_by_label
from dsmeans.kernels.vectors import padded


def measured(a, b):
    cells, d = Cells.from_rows(np.vstack([a, b])), a.shape[1]
    labels = np.repeat(np.int32([0, 1]), [len(a), len(b)])
    groups, sums = cells.merge(labels), np.zeros((2 * d, padded(d)))
    own = cells.count, cells.mean, cells.variance
    pairs.scatter(*own, labels, groups.mean, np.ones(2, bool), sums)
    found = pairs.measure_pairs(
        (*own, cells.spread, cells.count),
        (groups.count, groups.mean, sums, *sort_by_label(labels, 2)),
        np.array([[0, 1]]),
        np.array([[0, len(a)]]),
        np.zeros((1, d)),
    )
    return found[0], sums[:, :d]


@pytest.mark.parametrize("d", [1, 2, 5])
def test_the_axis_and_the_shapes_equal_numpy(d):
    rng = np.random.default_rng(0)
    slant = np.eye(d) + 0.3 * rng.standard_normal((d, d))
    a, b = rng.standard_normal((3000, d)) @ slant, 2 * rng.standard_normal((5000, d)) @ slant + 3
    found, sums = measured(a, b)
    scatters = [len(rows) * np.atleast_2d(np.cov(rows.T, ddof=0)) for rows in (a, b)]
    np.testing.assert_allclose(sums, np.vstack(scatters))
    gap = b.mean(axis=0) - a.mean(axis=0)
    axis = np.linalg.solve(sum(scatters), gap)
    wide_a, wide_b = (a @ axis).std(), (b @ axis).std()
    assert found[pairs.APART] == pytest.approx(gap @ axis / (wide_a + wide_b), rel=0.02)
    assert found[pairs.WIDTH_RATIO] == pytest.approx((wide_a / wide_b) ** 2, rel=0.02)
    assert found[pairs.SPREAD_A] == pytest.approx(a.var(axis=0).mean(), rel=1e-3)


def test_halves_of_a_flat_column_have_no_dip_and_parted_ones_an_empty_one():
    half = np.linspace(0, 1, 2000)[:, None]
    assert measured(half, half + 1)[0][pairs.WIDE_DIP] == pytest.approx(1, abs=0.05)
    assert measured(half, half + 2)[0][pairs.WIDE_DIP] < 0.03


def test_no_measure_but_the_spreads_has_a_unit():
    a, b = np.random.default_rng(0).standard_normal((2, 200, 3))
    first, second = measured(a, b + 2)[0], measured(7 * a, 7 * b + 14)[0]
    np.testing.assert_allclose(first[: pairs.SPREAD_A], second[: pairs.SPREAD_A], rtol=1e-4)
    same = slice(pairs.FLAT_A, pairs.NEAR_APART)
    np.testing.assert_allclose(first[same], second[same], rtol=1e-4)
