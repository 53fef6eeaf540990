import pickle

import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.errors import InputError
from tests.clustering.making import assert_holds, assert_same_cells
from tests.estimators.blobs import blobs, far_apart

ROWS, TRUTH = blobs(150_000, far_apart(8, 3))


def summary(rows, batch_rows=None, weights=None, **options):
    summarizer, step = Summarizer(rows.shape[1], **options), batch_rows or len(rows)
    for start in range(0, len(rows), step):
        at = slice(start, start + step)
        summarizer.add(rows[at], None if weights is None else weights[at])
    return summarizer


def test_a_few_rows_are_their_own_cells():
    assert_same_cells(summary(ROWS[:50], 7).cells(), Cells.from_rows(ROWS[:50]))


@pytest.mark.parametrize("max_cells", [1, 2, 64, 1024])
@pytest.mark.parametrize("order", ["shuffled", "sorted", "growing"])
def test_every_row_counts_once_in_a_bounded_number_of_cells(order, max_cells):
    rows = {
        "shuffled": ROWS,
        "sorted": ROWS[np.argsort(ROWS[:, 0])],
        "growing": ROWS * np.geomspace(1, 1e6, len(ROWS))[:, None],
    }[order][: 1500 * max_cells]
    weights = np.random.default_rng(0).integers(3, size=len(rows))
    summarizer = summary(rows, 40_000, weights, max_cells=max_cells)
    cells = summarizer.cells()
    assert len(cells) <= max_cells
    assert cells.count.min() > 0
    assert summarizer.n_rows == weights.sum()
    assert_holds(cells, rows, weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("batch_rows", [333, 65_537])
def test_the_size_of_batches_changes_nothing(batch_rows, dtype):
    rows = ROWS.astype(dtype)
    assert_same_cells(summary(rows, batch_rows).cells(), summary(rows).cells())


def test_reading_and_pickling_change_nothing():
    summarizer = Summarizer(3)
    for batch in np.array_split(ROWS, 5):
        summarizer.add(batch)
        summarizer.cells()
        summarizer = pickle.loads(pickle.dumps(summarizer))
    assert_same_cells(summarizer.cells(), summary(ROWS).cells())


@pytest.mark.parametrize(
    "order", [np.arange(len(ROWS)), np.argsort(TRUTH)], ids=["mixed", "sorted"]
)
def test_no_cell_spans_two_clusters(order):
    assert summary(ROWS[order]).cells().variance.max() < 4


@pytest.mark.parametrize("position", [0, 70_000, -1])
def test_a_far_row_gets_a_cell_of_its_own(position):
    rows = ROWS.copy()
    rows[position] = -60
    cells = summary(rows).cells()
    assert cells.count[(cells.mean == -60).all(axis=1)].tolist() == [1]


def test_cells_and_rows_may_be_mixed():
    summarizer = summary(ROWS[:1000], max_cells=100)
    summarizer.add_cells(summary(ROWS[1000:]).cells())
    assert summarizer.n_rows == len(ROWS)
    assert len(summarizer.cells()) <= 100
    assert_holds(summarizer.cells(), ROWS)


def test_a_batch_with_a_bad_value_leaves_no_trace():
    summarizer, bad = summary(ROWS[:100]), ROWS.copy()
    bad[-1, 2] = np.inf
    with pytest.raises(InputError, match="row 149999, column 2"):
        summarizer.add(bad)
    assert summarizer.n_rows == 100
    assert_holds(summarizer.cells(), ROWS[:100])


def test_flushing_keeps_every_row_and_the_stream_goes_on():
    summarizer = summary(ROWS[:5000])
    before = summarizer.cells()
    summarizer.flush()
    assert_same_cells(summarizer.cells(), before)
    summarizer.add(ROWS[5000:])
    assert_holds(summarizer.cells(), ROWS)
