"""Exactly K clusters, and how sure the model is."""

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans

from dsmeans import DSMeans, Model
from dsmeans.errors import InputError
from tests.estimators.blobs import CENTERS, blobs, same_partition, stream

ROWS, TRUTH = blobs(3000)
WAYS = {
    "fit": lambda rows, k: DSMeans(n_clusters=k).fit(rows).model_,
    "stream": lambda rows, k: stream(DSMeans(n_clusters=k), rows, 500).model_,
    "saved": lambda rows, k: Model.from_bytes(DSMeans().fit(rows).model_.to_bytes()).recut(k),
}


@pytest.fixture(params=WAYS)
def with_k(request):
    return WAYS[request.param]


@pytest.mark.parametrize("k", [1, 2, 4, 5, 9, 150])
def test_ids_run_from_0_and_no_cluster_is_cut_and_joined_at_once(with_k, k):
    model = with_k(ROWS, k)
    labels = model.predict(ROWS)
    assert model.ids.tolist() == np.unique(labels).tolist() == list(range(k))
    assert len(set(zip(labels, TRUTH, strict=True))) == max(k, 4)
    assert model.n_rows == len(ROWS)
    assert Model.from_bytes(model.to_bytes()).to_bytes() == model.to_bytes()


@pytest.mark.parametrize("k", [3, 6])
def test_segments_of_one_cloud_are_about_as_tight_as_those_of_k_means(with_k, k):
    rows = np.random.default_rng(0).standard_normal((4000, 2))
    labels = with_k(rows, k).predict(rows)
    squares = sum(rows[labels == j].var(axis=0).sum() * np.sum(labels == j) for j in range(k))
    assert squares < 1.05 * KMeans(k, n_init=3, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize("k", [3, 4, 6])
@pytest.mark.parametrize("n_rows", [300, 5000])
def test_no_segment_is_empty_where_the_columns_that_tell_have_few_values(n_rows, k):
    rng = np.random.default_rng(0)
    columns = {
        "status": rng.choice([0, 10, 20], n_rows),
        "grade": rng.choice(["good", "poor"], n_rows),
        "age": rng.normal(50, 9, n_rows),
    }
    labels = DSMeans(n_clusters=k).fit_predict(pl.DataFrame(columns))
    assert np.unique(labels).tolist() == list(range(k))
    assert len(set(zip(labels, columns["status"], strict=True))) == k


def test_more_clusters_than_distinct_rows_are_refused():
    rows = np.repeat(CENTERS, 20, axis=0)
    with pytest.raises(InputError, match="5 clusters of 4 distinct rows"):
        DSMeans(n_clusters=5).fit(rows)
    with pytest.raises(InputError, match="5 clusters of 4 distinct rows"):
        DSMeans().fit(rows).model_.recut(5)


@pytest.mark.parametrize("k", [0, 2.5, "3", 5000])
def test_a_bad_number_is_named(with_k, k):
    with pytest.raises(InputError, match="n_clusters"):
        with_k(ROWS, k)


def test_clear_clusters_are_all_but_certain():
    found = DSMeans().fit(ROWS)
    (k, chance), *_ = found.model_.alternatives
    assert (k, chance > 0.95) == (4, True)
    assert same_partition(TRUTH, found.predict_proba(ROWS).argmax(axis=1))


def test_chances_are_those_of_the_true_gaussians():
    rows, _ = blobs(20_000, [(0, 0), (4, 0)])
    found, line = DSMeans().fit(rows), np.column_stack([np.linspace(1, 3, 9), np.zeros(9)])
    chances = found.predict_proba(line)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.array_equal(chances.argmax(axis=1), found.predict(line))
    right = chances[:, found.predict([(4, 0)])[0]]
    np.testing.assert_allclose(right, 1 / (1 + np.exp(4 * (2 - line[:, 0]))), atol=0.1)
