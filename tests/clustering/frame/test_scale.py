import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.sampling import spread_evenly

ROWS = np.random.default_rng(0).normal([5, -300], [2, 70], (2000, 2))


@pytest.mark.parametrize("n_cells", [1, 40, 2000])
def test_ordinary_rows_get_about_their_mean_and_standard_deviation(n_cells):
    scale = Scale.of(Cells.from_rows(ROWS).merge(np.arange(2000) % n_cells))
    np.testing.assert_allclose((scale.center - ROWS.mean(axis=0)) / scale.spread, 0, atol=0.2)
    np.testing.assert_allclose(scale.spread, ROWS.std(axis=0), rtol=0.1)


@pytest.mark.parametrize("n_rows", [100, 2000])
def test_one_wild_value_does_not_flatten_a_column(n_rows):
    rows = ROWS[:n_rows].copy()
    rows[3, 0] = 1e12
    assert 1 < Scale.of(Cells.from_rows(rows)).spread[0] < 5


@pytest.mark.parametrize("share", [0.0075, 0.05])
def test_sentinels_do_not_flatten_a_column(share):
    rows = ROWS.copy()
    rows[: int(share * len(rows)), 0] = -9999
    assert 1.5 < Scale.of(Cells.from_rows(rows)).spread[0] < 4


def test_a_constant_column_scales_to_zero_and_a_rare_flag_does_not():
    rows = np.column_stack([np.full(2000, 0.1), np.arange(2000) == 7])
    points = Scale.of(Cells.from_rows(rows)).points(rows)
    assert not points[:, 0].any()
    assert points[:, 1].std() == pytest.approx(1)


def test_one_spread_for_all_columns_keeps_proportions():
    first, second = Scale.of(Cells.from_rows(ROWS), per_column=False).spread
    assert first == second


def test_scaling_cells_is_scaling_their_rows():
    scale, labels = Scale(np.array([1.0, 2]), np.array([0.5, 10])), np.arange(2000) % 7
    scaled = scale.apply(Cells.from_rows(ROWS).merge(labels))
    expected = Cells.from_rows((ROWS - [1, 2]) / [0.5, 10]).merge(labels)
    np.testing.assert_allclose([scaled.mean, scaled.variance], [expected.mean, expected.variance])


def test_spread_evenly_by_hand():
    assert spread_evenly(np.array([0.0, 10, 0, 30]), 4).tolist() == [1, 3, 3, 3]
