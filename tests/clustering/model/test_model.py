import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsmeans.clustering.columns import Column
from dsmeans.errors import InputError
from tests.clustering.making import model_of

COLUMNS = (Column("age"), Column("pay"))
MODEL = model_of([[0, 0], [8, 0], [0, 60]], counts=[300, 100, 200], columns=COLUMNS)


def test_ids_go_by_size():
    assert MODEL.predict([[1, 1], [7, 0], [0, 40]]).tolist() == [0, 2, 1]
    assert MODEL.centers.tolist() == [[0, 0], [0, 60], [8, 0]]
    assert (MODEL.n_clusters, MODEL.n_rows) == (3, 600)


def test_distances_by_hand():
    np.testing.assert_allclose(MODEL.distances([[8, 6]]), [[10, np.hypot(8, 54), 6]], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_huge_finite_row_has_a_finite_distance_and_the_top_score(dtype):
    rows = np.array([[0, 1e30], [-3e38, 0]], dtype)
    assert np.isfinite(MODEL.distances(rows)).all()
    assert MODEL.outlier_score(rows).tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_a_frame_is_read_by_name(frame):
    assert MODEL.predict(frame({"pay": [60, 0], "age": [0, 8]})).tolist() == [1, 2]
    with pytest.raises(InputError, match="pay"):
        MODEL.predict(frame({"age": [0], "height": [60]}))


def test_merges_by_hand():
    first, second = MODEL.merges
    assert first == (0, 2, pytest.approx(300 * 100 / 400 * 8**2))
    assert second == (0, 1, pytest.approx(400 * 200 / 600 * (2**2 + 60**2)))


def test_coarsening_joins_clusters_and_moves_no_border():
    coarse = MODEL.coarsen(2)
    rows = np.random.default_rng(0).uniform(-50, 100, (500, 2))
    assert np.array_equal(coarse.predict(rows), np.array([0, 1, 0])[MODEL.predict(rows)])
    assert np.array_equal(coarse.outlier_score(rows), MODEL.outlier_score(rows))
    assert (coarse.clusters[0].size, coarse.clusters[0].center.tolist()) == (400, [2, 0])
    assert coarse.distances([[8, 6]])[0, 0] == 6
    assert MODEL.coarsen(3).to_bytes() == MODEL.to_bytes()


@pytest.mark.parametrize("n_clusters", [0, 4, 2.5])
def test_coarsening_to_an_impossible_number_is_refused(n_clusters):
    with pytest.raises(InputError, match="clusters"):
        MODEL.coarsen(n_clusters)


def test_a_cluster_is_explained_by_the_columns_that_set_it_apart():
    model = model_of([[0, 5], [-8, 5]], counts=[101, 100], variance=9.0, columns=COLUMNS)
    first, second = model.clusters.values()
    assert (first.id, first.size, first.spread.tolist()) == (0, 101, [3, 3])
    # The ages differ by 8, and all ages together have a variance of 9 + 4².
    assert [(t.column, round(t.deviation, 3)) for t in first.traits] == [("age", 1.6)]
    assert [(t.column, round(t.deviation, 3)) for t in second.traits] == [("age", -1.6)]


def test_a_lone_cluster_has_no_traits():
    assert model_of([[3, 4]]).clusters[0].traits == ()


def test_a_log_column_takes_and_gives_the_users_units():
    means = np.log1p([[9], [9999]])
    model = model_of(means, counts=[20, 10], variance=0.01, columns=[Column("pay", log=True)])
    np.testing.assert_allclose(model.centers + 1, np.exp(means + 0.01 / 2))
    assert model.predict([[300], [330]]).tolist() == [0, 1]
    assert model.clusters[1].spread == pytest.approx(
        10_000 * np.sqrt(np.expm1(0.01) * np.exp(0.01)), rel=1e-3
    )
