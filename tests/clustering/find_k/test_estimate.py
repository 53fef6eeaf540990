"""Each part of the estimator of K, on data that needs that part."""

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.bridges import dissolve_bridges
from dsmeans.clustering.find_k.twins import split_twins
from dsmeans.clustering.fit import FitOptions, fit_cells, fit_rows
from dsmeans.clustering.frame.resolution import column_blur, merge_copies, without_repeats
from dsmeans.clustering.frame.scale import Scale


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


@pytest.mark.parametrize("seed", range(3))
def test_round_clusters_too_small_to_show_their_valleys(seed):
    assert_found(*around(grid(6, 5.5), 36 * 22, seed))


def test_a_grid_on_which_no_first_split_pays_has_one_prototype_a_cluster():
    assert len(assert_found(*around(grid(10, 6), 30_000)).prototypes) == 100


def test_two_clusters_that_overlap_in_many_columns():
    assert_found(*around([np.zeros(40), np.full(40, 0.6)], 3000), ari=0.8)


def test_few_rows_in_many_columns_show_no_false_valley():
    assert fit_rows(np.random.default_rng(0).standard_normal((80, 500))).model.n_clusters == 1


@pytest.mark.parametrize(("twin", "found"), [(True, 10), (False, 9)], ids=["twins", "one, wider"])
def test_twins_are_parted_by_their_moments_though_every_cell_straddles_them(twin, found):
    rows, truth = around([*grid(3, 20), [1.5, 1.5] if twin else [0, 0]], 40_000)
    truth[truth == 9] = 0
    rows[truth == 0] *= 1 if twin else 1.3
    fives = np.arange(len(rows)) // 5
    order = np.argsort(truth, kind="stable")
    labels = np.unique(truth[order] * len(rows) + fives, return_inverse=True)[1]
    assert fit_cells(Cells.from_rows(rows[order]).merge(labels)).n_clusters == found


def test_scattered_rows_are_no_cluster_and_do_not_move_the_centres():
    rows, truth = around(10 * np.eye(4, 8), 4000)
    scattered = np.random.default_rng(1).uniform(-100, 100, (40, 8))
    model = fit_rows(np.vstack([rows, scattered])).model
    assert adjusted_rand_score(truth, model.predict(rows)) == 1
    np.testing.assert_allclose(
        model.centers[model.predict(10 * np.eye(4, 8))], 10 * np.eye(4, 8), atol=0.2
    )
    assert (model.n_clusters, model.n_rows) == (4, 4040)


@pytest.mark.parametrize("step", [1, 0.1, 5])
def test_a_lattice_is_blurred_by_its_step_and_a_continuous_column_is_not(step):
    rng = np.random.default_rng(0)
    cells = Cells.from_rows(np.column_stack([np.arange(400) % 200 * step, rng.random(400)]))
    np.testing.assert_allclose(column_blur(cells, Scale.of(cells)), [step**2 / 6, 0], rtol=0.2)


def test_copies_merge_and_count_as_one_distinct_row():
    rows = np.random.default_rng(0).random((500, 3))
    cells = merge_copies(Cells.from_rows(np.tile(rows, (7, 1))))
    assert cells.count.tolist() == [7] * 500
    assert without_repeats(cells).count.tolist() == [1] * 500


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


def test_twins_are_parted_though_some_cells_mix_distant_clusters():
    rows, truth = around([*grid(3, 20), [2, 2]], 10_000)
    variances = np.outer(np.arange(1, 7), [40, 40])
    cells = Cells.concatenate([Cells.from_rows(rows), Cells([5] * 6, grid(3, 20)[1:7], variances)])
    labels = split_twins(cells, np.append(truth % 9, np.arange(1, 7)))
    assert labels.max() == 9
    assert adjusted_rand_score(truth, labels[: len(rows)]) > 0.95


@pytest.mark.parametrize(("share_wider", "found"), [(1, 2), (0, 3)], ids=["mixed", "narrow"])
def test_a_cell_between_two_clusters_is_one_only_if_it_is_no_mixture_of_them(share_wider, found):
    means = np.array([-10, -10.1, -9.9, 10, 10.1, 9.9, -1])[:, None]
    variances = np.array([1, 1, 1, 1, 1, 1, 1 + share_wider * 99])[:, None]
    labels = dissolve_bridges(Cells(np.full(7, 50), means, variances), np.arange(7) // 3)
    assert labels.tolist() == [0, 0, 0, 1, 1, 1, 0 if found == 2 else 2]


@pytest.mark.parametrize("seed", range(4))
def test_many_clusters_with_few_cells_each_gain_none_on_their_borders(seed):
    assert_found(*around(np.random.default_rng(seed).uniform(0, 12, (55, 8)), 50_000, seed))


def test_clusters_that_each_of_many_columns_shows_only_faintly():
    assert_found(*around(np.random.default_rng(0).uniform(0, 2, (80, 256)), 12_000))


@pytest.mark.parametrize(("k", "n_noise", "n_rows"), [(3, 4, 1000), (10, 1, 3000), (30, 4, 40_000)])
def test_clusters_in_a_row_along_one_column_beside_noise(k, n_noise, n_rows):
    assert_found(*around(np.outer(7 * np.arange(k), np.eye(1, 1 + n_noise)), n_rows))
