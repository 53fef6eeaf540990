import numpy as np
import pytest

from dsmeans.clustering.columns import Column, unnamed_columns
from dsmeans.clustering.fit import fit_rows
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.stream import Stream
from dsmeans.errors import InputError
from tests.clustering.making import assert_holds
from tests.estimators.blobs import blobs

COLUMNS = unnamed_columns(2)
ROWS = blobs(3000)[0]


@pytest.mark.parametrize(("n_rows", "first"), [(1, 0), (300, 0), (301, 100), (1050, 800)])
@pytest.mark.parametrize("batch_rows", [1, 70, 5000])
def test_the_window_is_the_last_chunks_with_the_open_one(batch_rows, n_rows, first):
    stream, rows = Stream(COLUMNS, window=3, chunk_size=100), ROWS[:n_rows]
    weights = 1 + np.arange(n_rows) % 3
    for start in range(0, n_rows, batch_rows):
        stream.add(rows[start : start + batch_rows], weights[start : start + batch_rows])
    assert stream.n_rows == weights[first:].sum()
    assert_holds(stream.cells(), rows[first:], weights[first:])


@pytest.mark.parametrize("window", [None, 2])
def test_the_clusters_do_not_depend_on_when_the_model_is_read(window):
    watched, unwatched = (Stream(COLUMNS, window=window, chunk_size=700) for _ in range(2))
    for batch in np.array_split(ROWS, 20):
        watched.add(batch)
        watched.model()
    unwatched.add(ROWS)
    assert sorted(watched.model().centers.tolist()) == sorted(unwatched.model().centers.tolist())


def test_the_model_is_fitted_again_only_after_new_rows():
    stream = Stream(COLUMNS)
    stream.add(ROWS)
    model = stream.model()
    stream.add(ROWS[:0])
    assert stream.model() is model
    stream.add(ROWS[:1])
    assert stream.model().n_rows == 3001


def test_a_bad_batch_closes_no_chunk():
    stream, bad = Stream(COLUMNS, window=1, chunk_size=100), ROWS.copy()
    stream.add(ROWS[:100])
    bad[-1] = np.inf
    with pytest.raises(InputError, match="row 2999"):
        stream.add(bad)
    assert_holds(stream.cells(), ROWS[:100])


def test_a_resumed_fit_is_one_chunk():
    stream, found = Stream(COLUMNS, window=2, chunk_size=100), fit_rows(ROWS)
    stream.resume(found.cells, found.model)
    assert stream.model() is found.model
    stream.add(ROWS[:100])
    assert stream.n_rows == 3100
    stream.add(ROWS[:1])
    assert stream.n_rows == 101


def test_cells_are_in_transformed_units():
    stream = Stream([Column("pay", log=True)])
    stream.add(np.array([[0], [np.e**2 - 1]]))
    assert_holds(stream.cells(), [[0], [2]])


def test_a_high_cap_gets_enough_cells():
    stream = Stream(COLUMNS, FitOptions(max_clusters=3000))
    stream.add(ROWS)
    assert len(stream.cells()) >= 3000


def test_there_is_no_model_before_the_first_row():
    with pytest.raises(InputError, match="no rows"):
        Stream(COLUMNS).model()
