"""Kinds of input on which other clustering tools are known to fail."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from dsmeans import DSMeans, XMeans
from dsmeans.errors import ClusterCapWarning
from tests.estimators.blobs import CENTERS, blobs, far_apart, same_partition, stream

pytestmark = pytest.mark.filterwarnings("error")

WAYS = {
    "fit": lambda rows: DSMeans().fit(rows),
    "stream": lambda rows: stream(DSMeans(), rows, 1000),
}


@pytest.fixture(params=WAYS)
def cluster(request):
    return WAYS[request.param]


@pytest.mark.parametrize("criterion", ["valley", "bic", "aic"])
def test_three_pairs_of_equal_values_give_finite_results(criterion):
    rows = np.array([[0.0], [0], [10], [10], [20], [20]])
    found = DSMeans(criterion=criterion).fit(rows)
    results = (found.cluster_centers_, found.outlier_score(rows), found.transform(rows))
    assert all(np.isfinite(result).all() for result in results)
    assert (found.labels_[::2] == found.labels_[1::2]).all()


def test_three_values_repeated_are_three_clusters(cluster):
    found = cluster(np.repeat([[0.0], [10], [20]], 50, axis=0))
    assert sorted(found.cluster_centers_.ravel()) == [0, 10, 20]


@pytest.mark.parametrize("repeats", [50, 100_000])
def test_two_repeated_rows_are_exactly_the_centres(cluster, repeats):
    found = cluster(np.tile([[0.0, 0], [10, 10]], (repeats, 1)))
    assert sorted(found.cluster_centers_.tolist()) == [[0, 0], [10, 10]]


@pytest.mark.parametrize("n_rows", [1, 2, 1000, 200_000])
def test_identical_rows_are_one_cluster(cluster, n_rows):
    rows = np.tile([0.1, -7e5, 0.0], (n_rows, 1))
    found = cluster(rows)
    assert found.cluster_centers_.tolist() == [[0.1, -7e5, 0.0]]
    ordinary, other = found.outlier_score([rows[0], rows[0] + 1])
    assert ordinary < 0.5
    assert other > 0.99


@pytest.mark.parametrize("value", [0.0, 0.1, -3e9])
def test_a_constant_column_changes_no_label(value):
    rows, _ = blobs(3000, CENTERS / 6)
    padded = np.insert(rows, 1, value, axis=1)
    assert np.array_equal(DSMeans().fit_predict(padded), DSMeans().fit_predict(rows))


@pytest.mark.parametrize("n_rows", [2001, 200_001])
@pytest.mark.parametrize(
    "change", [lambda rows: rows + 1e9, lambda rows: rows * [1, 1e6]], ids=["shifted", "stretched"]
)
def test_units_change_no_label(change, n_rows):
    rows, truth = blobs(n_rows)
    labels = DSMeans().fit_predict(rows)
    assert same_partition(truth, labels)
    assert same_partition(labels, DSMeans().fit_predict(change(rows)))


@pytest.mark.parametrize("n_rows", [100, 1000, 30_000, 1_000_000])
@pytest.mark.parametrize("n_columns", [1, 2, 5])
@pytest.mark.parametrize("law", ["normal", "uniform", "lognormal"])
def test_one_cloud_is_one_cluster(law, n_columns, n_rows):
    rows = getattr(np.random.default_rng(0), law)(size=(n_rows, n_columns))
    assert DSMeans().fit(rows).n_clusters_ == 1


@pytest.mark.parametrize("n_rows", [500, 50_000])
def test_whole_numbers_make_no_cluster_for_each_value(cluster, n_rows):
    rng = np.random.default_rng(0)
    counts, ages = rng.poisson(3, n_rows), rng.normal(40, 10, n_rows).round().astype(int)
    assert cluster(counts[:, None]).n_clusters_ == 1
    assert cluster(np.column_stack([counts, ages])).n_clusters_ == 1


def test_real_groups_are_found_in_whole_numbers(cluster):
    rows, truth = blobs(5000)
    rows = rows.round().astype(int)
    assert same_partition(truth, cluster(rows).predict(rows))


@pytest.mark.parametrize("n_rows", [1000, 300_000])
def test_a_seed_fixes_the_model_and_no_seed_changes_k(n_rows):
    rows, _ = blobs(n_rows, far_apart(12, 3))
    first, again, *others = (DSMeans(random_state=seed).fit(rows) for seed in (7, 7, 1, 2, 3))
    assert first.model_.to_bytes() == again.model_.to_bytes()
    assert np.array_equal(first.labels_, again.labels_)
    assert {found.n_clusters_ for found in (first, *others)} == {12}


@pytest.mark.parametrize("n_rows", [5000, 300_000])
def test_rows_sorted_by_cluster_do_as_well_as_shuffled(cluster, n_rows):
    rows, truth = blobs(n_rows, far_apart(20, 4))
    order = np.argsort(truth, kind="stable")
    assert same_partition(truth, cluster(rows[order]).predict(rows))


@pytest.mark.parametrize("estimator", [DSMeans, XMeans])
def test_the_cap_holds_and_is_named(estimator):
    rows, _ = blobs(4000, far_apart(20, 2))
    with pytest.warns(ClusterCapWarning, match="max_clusters=8"):
        found = estimator(max_clusters=8).fit(rows)
    assert found.n_clusters_ == len(set(found.labels_)) == 8


def test_exactly_as_many_clusters_as_the_cap_is_no_cause_to_warn():
    assert DSMeans(max_clusters=4).fit(blobs(1000)[0]).n_clusters_ == 4


@pytest.mark.parametrize(
    "empty", [np.empty((0, 2)), [], pd.DataFrame(columns=["a", "b"]), pl.DataFrame()], ids=type
)
def test_an_empty_batch_and_a_first_batch_of_one_row(empty):
    rows, truth = blobs(1000)
    live = DSMeans().partial_fit(empty)
    with pytest.raises(NotFittedError):
        live.predict(rows)
    assert live.partial_fit(rows[:1]).predict(rows[:3]).tolist() == [0, 0, 0]
    live.partial_fit(empty).partial_fit(rows[1:])
    assert same_partition(truth, live.predict(rows))


@pytest.mark.parametrize(("value", "word"), [(np.inf, "infinity"), (-np.inf, "infinity")])
@pytest.mark.parametrize("n_rows", [100, 200_000])
@pytest.mark.parametrize(
    "method", ["fit", "partial_fit", "predict", "outlier_score", "transform", "score"]
)
def test_a_bad_value_is_located_and_changes_nothing(method, n_rows, value, word):
    found = DSMeans().fit(blobs(200)[0])
    before = found.model_.to_bytes(), found.labels_.tolist()
    rows, _ = blobs(n_rows)
    rows[n_rows - 23, 1] = value
    with pytest.raises(ValueError, match=rf"row {n_rows - 23}, column 1 .*{word}"):
        getattr(found, method)(rows)
    assert (found.model_.to_bytes(), found.labels_.tolist()) == before


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
@pytest.mark.parametrize("method", ["partial_fit", "predict"])
def test_a_missing_or_added_column_is_named(frame, method):
    age, pay = blobs(200)[0].T
    call = getattr(DSMeans().partial_fit(frame({"age": age, "pay": pay})), method)
    with pytest.raises(ValueError, match=r"missing: .pay"):
        call(frame({"age": age}))
    with pytest.raises(ValueError, match=r"added: .zip"):
        call(frame({"age": age, "pay": pay, "zip": pay}))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_named_columns_may_come_in_another_order(frame):
    rows, truth = blobs(1000)
    first = frame({"age": rows[:, 0], "pay": rows[:, 1]})
    swapped = first[["pay", "age"]]
    live = DSMeans().partial_fit(first).partial_fit(swapped)
    assert same_partition(truth, live.predict(swapped))
    assert np.array_equal(live.predict(swapped), live.predict(rows))
    assert np.array_equal(live.model_.predict(swapped), live.predict(rows))


@pytest.mark.parametrize("n_rows", [400, 200_000])
@pytest.mark.parametrize(
    "strays", [[[1e12, 3]], [[300, -200], [-500, 90], [40, 900]]], ids=["one wild value", "far"]
)
def test_far_rows_are_outliers_and_not_clusters(cluster, strays, n_rows):
    rows, truth = blobs(n_rows)
    found = cluster(np.insert(rows, n_rows // 3, strays, axis=0))
    assert found.n_clusters_ == 4
    assert same_partition(truth, found.predict(rows))
    assert (found.outlier_score(strays) > 0.999).all()
    np.testing.assert_allclose(found.cluster_centers_[found.predict(CENTERS)], CENTERS, atol=0.5)


@pytest.mark.parametrize("n_rows", [600, 6000])
def test_unit_length_embeddings(cluster, n_rows):
    rng = np.random.default_rng(0)
    truth = rng.integers(12, size=n_rows)
    # Rows of one topic have a cosine of about 0.5, and those of two topics about 0.
    rows = rng.standard_normal((12, 384))[truth] + rng.standard_normal((n_rows, 384))
    rows = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
    found = cluster(rows)
    assert found.n_clusters_ == 12
    assert adjusted_rand_score(truth, found.predict(rows)) > 0.99


def test_the_id_of_a_dead_cluster_is_never_used_again():
    live = DSMeans(window=2, chunk_size=600).partial_fit(blobs(1200)[0])
    dead, *living = live.predict(CENTERS).tolist()

    live.partial_fit(blobs(1200, CENTERS[1:], seed=1)[0])
    assert live.predict(CENTERS[1:]).tolist() == living
    assert [(event.kind, event.id) for event in live.events_] == [("died", dead)]

    live.partial_fit(blobs(1200, seed=2)[0])
    assert live.predict(CENTERS).tolist() == [4, *living]


@pytest.mark.parametrize("window", [None, 3])
def test_state_does_not_grow_with_the_rows_seen(window):
    live, sizes = DSMeans(window=window, chunk_size=1 << 16), []
    for seed in range(24):
        rows, _ = blobs(1 << 16, seed=seed)
        # The drift keeps bringing rows that no cell reaches.
        sizes.append(len(pickle.dumps(live.partial_fit(rows + seed))))
    assert max(sizes[12:]) <= 1.5 * max(sizes[:12]) < 1_000_000
