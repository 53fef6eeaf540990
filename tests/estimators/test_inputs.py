import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsmeans import DSMeans
from dsmeans.errors import InputError
from dsmeans.estimators.inputs import Features
from tests.estimators.blobs import blobs

ROWS = blobs(600)[0].round() + 10


@pytest.mark.parametrize(
    "data",
    [
        ROWS.tolist(),
        ROWS.astype(np.uint8),
        ROWS.astype(">f8"),
        ROWS.astype(object),
        np.ma.masked_array(ROWS),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS, columns=["a", "b"]).astype({"a": "Int64", "b": "float32"}),
        pd.DataFrame(ROWS, columns=["a", "b"]).astype("double[pyarrow]"),
        pl.DataFrame(ROWS, schema=["a", "b"]).cast({"a": pl.Int16, "b": pl.Decimal(9, 2)}),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_container_gives_the_same_clusters(data):
    found, expected = DSMeans().fit(data), DSMeans().fit(ROWS)
    assert np.array_equal(found.labels_, expected.labels_)
    assert np.array_equal(found.cluster_centers_, expected.cluster_centers_)


def test_an_array_is_passed_on_as_it_is():
    assert Features.learn([ROWS], "DSMeans", "auto", scale=True).rows(ROWS) is ROWS


def test_names_come_from_the_latest_fit_and_only_from_text():
    found = DSMeans().fit(pd.DataFrame(ROWS, columns=["age", "pay"]))
    assert found.feature_names_in_.tolist() == ["age", "pay"]
    assert [column.name for column in found.model_.columns] == ["age", "pay"]
    assert not hasattr(found.fit(pd.DataFrame(ROWS)), "feature_names_in_")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"age": [1, 2], "day": pd.to_datetime([0, 1])}), "not column 'day'"),
        (pl.DataFrame({"age": [1, 2], "visits": [[1], [2]]}), "not column 'visits'"),
        (pd.DataFrame({"pay": [f"{n}.5" for n in range(99)]}), "numbers as text in 'pay'"),
        (pl.DataFrame({"name": [f"a{n}" for n in range(99)]}), "nothing to cluster"),
        (pl.DataFrame({"age": [1, 2], "pay": [1.0, np.inf]}), r"row 1, column 1 \(pay\)"),
        (pd.DataFrame([[1, 2]], columns=["age", "age"]), "age"),
        (np.ma.masked_equal([[-999, -999]], -999), "no rows"),
        (np.empty((0, 2)), "no rows"),
    ],
)
def test_data_that_cannot_be_clustered_is_explained(data, message):
    with pytest.raises(InputError, match=message):
        DSMeans().fit(data)


def test_a_refused_first_batch_fixes_no_columns():
    live = DSMeans()
    with pytest.raises(InputError):
        live.partial_fit(np.full((2, 5), np.inf))
    assert live.partial_fit(ROWS).n_features_in_ == 2


def test_no_rows_get_no_labels():
    found, nothing = DSMeans().fit(ROWS), np.empty((0, 2))
    assert found.predict(nothing).shape == found.outlier_score(nothing).shape == (0,)
    assert found.transform(nothing).shape == (0, found.n_clusters_)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize("n_rows", [600, 120_000], ids=["whole", "sampled"])
def test_a_large_frame_is_read_in_blocks_to_the_same_result(library, n_rows, monkeypatch):
    monkeypatch.setattr("dsmeans.tables.frames._MAX_COPIED_VALUES", 100)
    rows = blobs(n_rows)[0].astype(float)
    frame = library.DataFrame({"a": rows[:, 0], "b": rows[:, 1]})
    assert not isinstance(
        Features.learn([frame], "DSMeans", "auto", scale=True).rows(frame), np.ndarray
    )
    found, expected = DSMeans().fit(frame), DSMeans().fit(rows)
    assert np.array_equal(found.cluster_centers_, expected.cluster_centers_)
    for method in ("predict", "outlier_score", "transform", "score"):
        assert np.array_equal(getattr(found, method)(frame), getattr(expected, method)(rows))
    assert DSMeans().partial_fit(frame).model_.n_rows == n_rows

    rows[n_rows - 7, 1] = np.inf
    for method in (found.predict, found.partial_fit, found.fit):
        with pytest.raises(InputError, match=rf"row {n_rows - 7}, column 1 \(b\) is infinity"):
            method(library.DataFrame({"a": rows[:, 0], "b": rows[:, 1]}))


@pytest.mark.parametrize("window", [None, 3])
def test_single_rows_give_the_same_as_one_batch_and_a_bad_one_changes_nothing(window):
    whole, single = (DSMeans(window=window, chunk_size=100) for _ in range(2))
    for row in ROWS[:, None]:
        single.partial_fit(row)
        with pytest.raises(InputError, match="infinity"):
            single.partial_fit(row + np.array([0, np.inf]))
    assert single.model_.to_bytes() == whole.partial_fit(ROWS).model_.to_bytes()
    labels = np.concatenate([single.predict(row) for row in ROWS[:, None]])
    assert np.array_equal(labels, whole.predict(np.tile(ROWS, (2, 1)))[: len(ROWS)])
    with pytest.raises(InputError, match="3 features"):
        single.predict(np.ones((1, 3)))
