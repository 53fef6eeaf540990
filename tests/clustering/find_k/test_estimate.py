"""Kinds of table whose clusters are beyond doubt."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions, fit_cells


def around(centers, n_rows, seed=0):
    rng, centers = np.random.default_rng(seed), np.array(centers, float)
    truth = rng.integers(len(centers), size=n_rows)
    return centers[truth] + rng.standard_normal((n_rows, centers.shape[1])), truth


def grid(side, gap):
    return gap * np.indices((side, side)).reshape(2, -1).T


def assert_found(rows, truth, ari=0.95):
    fit = fit_rows(rows)
    assert fit.model.n_clusters == len(set(truth))
    assert adjusted_rand_score(truth, fit.labels) >= ari
    return fit.model


def test_stretched_clusters_that_bic_cuts_up_stay_whole():
    noise, truth = around(np.zeros((4, 2)), 4000)
    rows = noise @ [[6, 6], [-0.5, 0.5]] + np.outer(truth, [-6, 6])
    assert fit_rows(rows, FitOptions(criterion="bic")).model.n_clusters > 8
    assert_found(rows, truth)


@pytest.mark.parametrize("seed", range(3))
def test_curved_and_nested_clusters(seed):
    assert_found(*make_moons(2000, noise=0.05, random_state=seed))
    assert_found(*make_circles(2000, noise=0.03, factor=0.5, random_state=seed))


KNOWN_MISS = pytest.mark.xfail(reason="one cluster of 22 rows is cut in two")


@pytest.mark.parametrize("seed", [0, 1, pytest.param(2, marks=KNOWN_MISS)])
def test_round_clusters_too_small_to_show_their_valleys(seed):
    assert_found(*around(grid(6, 5.5), 36 * 22, seed))


def test_a_grid_on_which_no_first_split_pays_has_one_prototype_a_cluster():
    assert len(assert_found(*around(grid(10, 6), 30_000)).prototypes) == 100


def test_two_clusters_that_overlap_in_many_columns():
    assert_found(*around([np.zeros(40), np.full(40, 0.6)], 3000), ari=0.8)


def test_few_rows_in_many_columns_show_no_false_valley():
    assert fit_rows(np.random.default_rng(0).standard_normal((80, 500))).model.n_clusters == 1


def test_scattered_rows_are_no_cluster_and_do_not_move_the_centres():
    rows, truth = around(10 * np.eye(4, 8), 4000)
    scattered = np.random.default_rng(1).uniform(-100, 100, (40, 8))
    model = fit_rows(np.vstack([rows, scattered])).model
    assert adjusted_rand_score(truth, model.predict(rows)) == 1
    np.testing.assert_allclose(
        model.centers[model.predict(10 * np.eye(4, 8))], 10 * np.eye(4, 8), atol=0.2
    )
    assert (model.n_clusters, model.n_rows) == (4, 4040)


@pytest.mark.parametrize("seed", range(6))
def test_a_rare_cluster_that_x_means_overlooks_is_found(seed):
    rng = np.random.default_rng(seed)
    common, _ = around(rng.uniform(0, 20, (20, 8)), 900, seed)
    rare, _ = around([rng.choice([-10, 30], 8)], 50, seed)
    cells = Cells(np.full(900, 1000), common, np.full((900, 8), 0.3))
    model = fit_cells(Cells.concatenate([cells, Cells.from_rows(rare)]))
    (found,) = set(model.predict(rare))
    assert model.clusters[found].size == 50


@pytest.mark.parametrize("seed", range(4))
def test_whole_numbers_stay_together_beside_a_column_that_large_values_flatten(seed):
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, size=5000, p=[0.6, 0.3, 0.1])
    visits = rng.normal(np.array([12, 45, 20])[kind], 3).round()
    spend = rng.lognormal(np.log([40, 300, 9000])[kind], 0.3)
    assert_found(np.column_stack([visits, spend]), kind)


@pytest.mark.parametrize("seed", range(4))
def test_many_clusters_with_few_cells_each_gain_none_on_their_borders(seed):
    assert_found(*around(np.random.default_rng(seed).uniform(0, 12, (55, 8)), 50_000, seed))


def test_clusters_that_each_of_many_columns_shows_only_faintly():
    assert_found(*around(np.random.default_rng(0).uniform(0, 2, (80, 256)), 12_000))


@pytest.mark.parametrize(("k", "n_noise", "n_rows"), [(3, 4, 1000), (10, 1, 3000), (30, 4, 40_000)])
def test_clusters_in_a_row_along_one_column_beside_noise(k, n_noise, n_rows):
    assert_found(*around(np.outer(7 * np.arange(k), np.eye(1, 1 + n_noise)), n_rows))
