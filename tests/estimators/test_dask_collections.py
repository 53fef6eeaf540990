"""Dask arrays and frames, on Dask's scheduler of threads."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from dsmeans import DSMeans
from dsmeans.errors import InputError
from tests.estimators.blobs import blobs, far_apart, same_partition

ROWS, TRUTH = blobs(20_000)
FRAME = pd.DataFrame(ROWS, np.arange(len(ROWS)) * 3, ["age", "pay"])


@pytest.mark.parametrize("chunks", [(20_000, 2), (7000, 1), (150, 2), ((0, 1, 19_999), 2)], ids=str)
def test_any_chunks_give_the_clusters_of_one_process(chunks):
    found, local = DSMeans().fit(da.from_array(ROWS, chunks)), DSMeans().fit(ROWS)
    assert isinstance(found.labels_, da.Array)
    assert same_partition(TRUTH, found.labels_.compute())
    assert found.model_.n_rows == len(ROWS)
    ours = found.cluster_centers_[found.predict(local.cluster_centers_)]
    np.testing.assert_allclose(ours, local.cluster_centers_, atol=0.01)


@pytest.mark.parametrize("method", ["predict", "outlier_score", "transform"])
def test_lazy_results_equal_those_in_memory(method):
    call = getattr(DSMeans().fit(FRAME), method)
    expected = call(ROWS)
    array = call(da.from_array(ROWS, (7000, 1)))
    assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(array.compute(), expected)
    frame = call(dd.from_pandas(FRAME[["pay", "age"]], 3)).compute()
    assert np.array_equal(frame, expected)
    assert frame.index.equals(FRAME.index)


def test_a_filtered_frame_has_empty_partitions_and_unknown_lengths():
    frame = dd.from_pandas(FRAME.sort_values("age", ignore_index=True), 8)
    frame = frame[frame.age < 15]
    found = DSMeans().fit(frame)
    assert found.feature_names_in_.tolist() == ["age", "pay"]
    assert frame.assign(id=found.labels_).id.value_counts().compute().tolist() == [5000, 5000]
    assert DSMeans().fit_predict(frame.to_dask_array()).max().compute() == 1


def test_partitions_of_one_cluster_each_and_a_rare_cluster():
    rows, truth = blobs(400_000, far_apart(10, 8))
    rows[:50], truth[:50] = blobs(50, [[-40] * 8])[0], 10
    found = DSMeans().fit(da.from_array(rows[np.argsort(truth)], (40_000, 8)))
    assert same_partition(truth, found.predict(rows))


@pytest.mark.parametrize("factor", [1, 1e-9])
def test_weights(factor):
    weights = factor * (TRUTH > 0)
    frame = dd.from_pandas(FRAME.assign(weight=weights), 3)
    for data, given in (
        (da.from_array(ROWS, (7000, 2)), weights),
        (frame[["age", "pay"]], frame.weight),
    ):
        found = DSMeans().fit(data, sample_weight=given)
        assert (found.n_clusters_, found.model_.n_rows) == (3, 15_000)
        expected = found.score(ROWS, sample_weight=weights)
        assert found.score(data, sample_weight=given) == pytest.approx(expected)


def test_a_bad_value_is_located_in_a_partition_that_is_only_skimmed():
    rows = np.tile(ROWS, (800_000 // len(ROWS), 1))
    rows += np.random.default_rng(0).normal(0, 0.01, rows.shape)
    rows[200_005, 1] = np.inf
    with pytest.raises(InputError, match="partition 1: row 5, column 1"):
        DSMeans().fit(da.from_array(rows, (200_000, 2)))


def test_a_bad_value_is_located():
    rows = ROWS.copy()
    rows[7005, 1] = np.inf
    found = DSMeans().fit(ROWS)
    for data in (da.from_array(rows, (7000, 2)), dd.from_array(rows, 7000)):
        with pytest.raises(InputError, match="partition 1: row 5, column 1"):
            DSMeans().fit(data)
        with pytest.raises(InputError, match="partition 1: row 5, column 1"):
            found.predict(data).compute()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda found: found.fit(da.ones(5)), "rows by columns"),
        (lambda found: found.fit(da.ones((0, 2))), "no rows"),
        (
            lambda found: found.fit(dd.from_pandas(FRAME.assign(day=np.datetime64("2020-01-01")))),
            "day",
        ),
        (lambda found: found.fit(da.ones((5, 2)), sample_weight=[1, 2]), "weights"),
        (lambda found: found.fit(dd.from_pandas(FRAME), sample_weight=TRUTH), "partitioned"),
        (lambda found: found.predict(da.ones((5, 3))), "3 features"),
        (lambda found: found.predict(dd.from_pandas(FRAME[["age"]])), "pay"),
        (lambda found: found.partial_fit(da.ones((5, 2))), "in memory"),
    ],
)
def test_what_cannot_be_used_is_refused_at_once(call, message):
    with pytest.raises(InputError, match=message):
        call(DSMeans().fit(FRAME[:500]))


def test_large_partitions_give_exact_sizes_and_a_rare_cluster_in_one_that_was_not_sampled():
    rows, truth = blobs(1_000_000, far_apart(4, 5))
    rows[150_000:150_010], truth[150_000:150_010] = rows[:10] % 1 - 300, 4
    found = DSMeans().fit(da.from_array(rows, chunks=(100_000, -1)))
    labels = found.predict(rows)
    assert same_partition(truth, labels)
    assert found.model_.totals.count == pytest.approx(np.bincount(labels))
