"""Inputs with a cliff for some way of finding K, through every entry point."""

import warnings

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from dsmeans import DSMeans, XMeans
from dsmeans.clustering import Cells, fit_cells
from dsmeans.errors import ClusterCapWarning
from tests.entry_points import ENTRY_POINTS
from tests.estimators.blobs import far_apart


@pytest.fixture(params=ENTRY_POINTS)
def model_of(request):
    return ENTRY_POINTS[request.param]


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def around(rng, centers, n_rows, width=1.0):
    truth = rng.integers(len(centers), size=n_rows)
    return rng.normal(np.array(centers, float)[truth], width), truth


def assert_found(model, rows, truth, ari=0.95):
    assert model.n_clusters == len(set(truth))
    assert adjusted_rand_score(truth, model.predict(rows)) >= ari


def test_repeated_rows_are_no_new_evidence(model_of, rng):
    rows = rng.normal(size=(200, 2))
    assert model_of(rows.repeat(2, axis=0)).n_clusters == 1
    assert model_of(rows[rng.integers(200, size=200)]).n_clusters == 1


def test_nor_are_counts_as_weights(rng):
    rows = rng.normal(size=(200, 2))
    assert DSMeans().fit(rows, sample_weight=rng.integers(1, 50, 200)).n_clusters_ == 1


def test_nor_are_repeats_of_more_rows_than_there_are_cells(rng):
    rows, _ = around(rng, far_apart(5, 6), 4000)
    for weight in (15, 100):
        assert DSMeans().fit(rows, sample_weight=np.full(4000, weight)).n_clusters_ == 5


@pytest.mark.parametrize("added", ["flag", "noise", "copy"])
def test_a_column_that_tells_nothing_new_changes_nothing(model_of, rng, added):
    rows, truth = around(rng, [(3, 3), (3, -3), (-3, 3), (-3, -3), (0, 0)], 200, 0.6)
    more = {"flag": rng.integers(2, size=200), "noise": rng.normal(size=200), "copy": rows[:, 0]}
    rows = np.column_stack([rows, more[added]])
    assert_found(model_of(rows), rows, truth)


def test_principal_components(model_of, rng):
    rows, truth = around(rng, 6 * np.eye(5, 100), 1000)
    rows = PCA(50, random_state=0).fit_transform(rows)
    assert_found(model_of(rows), rows, truth)


def test_the_first_of_many_faint_components_are_not_drowned(model_of, rng):
    rows, truth = around(rng, 5 * np.eye(4, 300), 1200)
    rows = PCA(150, random_state=0).fit_transform(rows)
    assert_found(model_of(rows), rows, truth, ari=0.9)


def test_a_product_beside_random_flags(model_of, rng):
    a, b = rng.random((2, 7000))
    assert model_of(np.column_stack([a, b, a * b, rng.integers(2, size=(7000, 6))])).n_clusters == 1


def test_numbers_beside_many_flags_give_one_k_in_any_order(rng):
    rows, truth = around(rng, 7 * np.eye(3, 6), 6000)
    rows = np.column_stack([rows, np.eye(3)[truth], rng.random((6000, 30)) < 0.05])
    assert {DSMeans().fit(rng.permutation(rows)).n_clusters_ for _ in range(3)} == {3}


@pytest.mark.parametrize(
    ("turns", "growth"), [(1, 0), (0.6, 0), (2, 2)], ids=["ring", "arc", "arm"]
)
def test_a_clean_curve_is_one_cluster(model_of, rng, turns, growth):
    t = rng.random(1500)
    curve = (1 + growth * t) * np.exp(2j * np.pi * turns * t)
    assert model_of(rng.normal(np.column_stack([curve.real, curve.imag]), 0.02)).n_clusters == 1


@pytest.mark.parametrize(("k", "n_rows"), [(1, 8000), (3, 12_000), (1, 30_000)])
def test_clouds_of_many_correlated_columns_stay_whole(model_of, k, n_rows):
    rng = np.random.default_rng(n_rows)
    truth = rng.integers(k, size=n_rows)
    rows = rng.uniform(0, 8, (k, 100))[truth]
    for cloud in range(k):
        own = rng.standard_normal((np.count_nonzero(truth == cloud), 100))
        rows[truth == cloud] += own @ rng.standard_normal((100, 100)) / 10
    assert_found(model_of(rows), rows, truth)


@pytest.mark.parametrize("n_columns", [24, 32, 40, 48])
def test_a_cloud_in_some_dozens_of_columns_is_surely_one_cluster(n_columns):
    rows = np.random.default_rng(n_columns).standard_normal((20_000, n_columns))
    k, chance = ENTRY_POINTS["fit"](rows).alternatives[0]
    assert k == 1 and chance > 0.8


@pytest.mark.parametrize("n_rows", [15_000, 60_000])
def test_heavy_tails_in_many_columns_do_not_hide_the_clusters(n_rows):
    rng = np.random.default_rng(n_rows)
    truth = rng.integers(30, size=n_rows)
    tails = rng.standard_normal((n_rows, 64)) / np.sqrt(rng.chisquare(3, (n_rows, 1)) / 3)
    rows = rng.uniform(0, 5, (30, 64))[truth] + tails
    assert adjusted_rand_score(truth, ENTRY_POINTS["fit"](rows).predict(rows)) > 0.9


@pytest.mark.parametrize("fault", [0.0075, 0.05, "other units"])
def test_wild_values_in_one_column_leave_the_other_rows_apart(model_of, rng, fault):
    rows, truth = around(rng, [(10, 0), (30, 0), (10, 20)], 2000)
    n_wild = 500 if fault == "other units" else int(fault * 2000)
    rows[:n_wild, 0] = rows[:n_wild, 0] * 1024 if fault == "other units" else -9999
    assert adjusted_rand_score(truth[n_wild:], model_of(rows).predict(rows[n_wild:])) > 0.99


@pytest.mark.parametrize("k", [700, 2000])
def test_more_clusters_than_the_cap_are_never_merged_in_silence(k):
    rng = np.random.default_rng(k)
    rows, _ = around(rng, rng.uniform(0, 100, (k, 10)), 100_000)
    with pytest.warns(ClusterCapWarning):
        DSMeans().fit(rows)
    with warnings.catch_warnings(action="error"):
        assert DSMeans(max_clusters=4096).fit(rows).n_clusters_ == pytest.approx(k, rel=0.01)


def test_towns_with_many_rows_at_a_few_exact_places(model_of, rng):
    towns = [(40.7, -74), (41.9, -87.6), (34, -118.2), (29.8, -95.4), (47.6, -122.3), (25.8, -80.2)]
    rows, truth = around(rng, towns, 3000, 0.05)
    at = np.append(np.arange(3000), rng.integers(18, size=2000))
    assert_found(model_of(rows[at]), rows, truth)


def test_piles_and_one_hot_groups(model_of, rng):
    assert model_of(np.array([(3.0, 7), (4, 8)])[rng.integers(2, size=300)]).n_clusters == 2
    assert model_of(np.eye(3)[rng.integers(3, size=300)]).n_clusters == 3


@pytest.mark.parametrize("rounding", [0, 1e-9])
def test_a_few_piles_are_apart_whatever_values_they_share(rounding):
    for rng in map(np.random.default_rng, range(40)):
        angles = rng.permutation(7)[:6] * 2 * np.pi / 7
        piles = 40 * np.column_stack([np.cos(angles), np.sin(angles)]).round(4)
        cells = Cells(np.full(6, 100), piles, rounding * rng.integers(2, size=(6, 2)))
        assert fit_cells(cells).n_clusters == 6


def test_profiles_of_yes_and_no(model_of, rng):
    truth = rng.integers(3, size=900)
    profiles = np.array([(1, 1, 0, 0, 0, 0), (0, 0, 1, 1, 0, 0), (0, 0, 0, 0, 1, 1)], bool)
    rows = (profiles[truth] ^ (rng.random((900, 6)) < 0.05)).astype(float)
    assert_found(model_of(rows), rows, truth, ari=0.9)


def test_x_means_on_three_repeated_values():
    assert XMeans().fit(np.repeat([[0.0], [10], [20]], 50, axis=0)).n_clusters_ == 3


def test_two_states_beside_random_walks_are_the_cut_at_two(model_of, rng):
    state = np.arange(3000) // 100 % 2
    rows = np.column_stack([rng.normal(size=(3000, 3)).cumsum(axis=0), rng.normal(10 * state)])
    assert adjusted_rand_score(state, model_of(rows).recut(2).predict(rows)) > 0.95


@pytest.mark.parametrize("law", ["uniform", "lognormal"])
def test_one_column_of_one_law_is_seldom_split(law):
    draws = (getattr(np.random.default_rng(seed), law)(size=(1000, 1)) for seed in range(50))
    assert sum(DSMeans().fit(rows).n_clusters_ > 1 for rows in draws) <= 1
