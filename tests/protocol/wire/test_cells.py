import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.wire.cells import dump_cells, load_cells, pack_cells, unpack_cells
from dsmeans.protocol.wire.format import BadMessage, Format, deflate
from dsmeans.protocol.wire.integers import pack_integers, unpack_integers
from dsmeans.protocol.wire.rounding import round_cells

VALUES = st.one_of(st.floats(-1e100, 1e100), st.integers(-3, 3).map(float))


def assert_same(left, right):
    for field in ("count", "mean", "variance"):
        np.testing.assert_array_equal(getattr(left, field), getattr(right, field))


def cell_of(column):
    return Cells.from_rows(np.array(column, dtype=float)[:, None]).pooled()


def test_rounding_by_hand():
    # The variance 4.6 becomes 2^(9/4). The standard error of 16 rows is near 0.5, the step.
    rounded = round_cells(Cells(np.array([16]), np.array([[10.3]]), np.array([[4.6]])))
    assert (rounded.mean.item(), rounded.variance.item()) == (10.5, 4.75)


@pytest.mark.parametrize("value", [0.1, -7.0, 1e9 + 0.5, 1e-300])
def test_a_value_that_all_rows_share_stays_exact(value):
    cell = unpack_cells(pack_cells(round_cells(cell_of([value] * 7))))
    assert (cell.mean.item(), cell.variance.item()) == (value, 0)


@given(arrays(float, (12, 3), elements=VALUES), st.sampled_from([1, 1e3, 1e9]))
@settings(derandomize=True, deadline=None, max_examples=100)
def test_rounded_cells_stay_close_and_pack_without_loss(rows, weight):
    cells = Cells.from_rows(rows, np.full(12, weight)).merge(np.arange(12) % 3)
    rounded = round_cells(cells)
    error = np.sqrt(rounded.variance / rounded.count[:, None])
    assert (np.abs(rounded.mean - cells.mean) <= error).all()
    assert ((rounded.variance == 0) == (cells.variance == 0)).all()
    assert_same(unpack_cells(pack_cells(rounded)), rounded)
    assert_same(load_cells(dump_cells(cells)), cells)


def test_no_cells_keep_their_width():
    assert unpack_cells(pack_cells(round_cells(Cells.empty(4)))).mean.shape == (0, 4)


def test_a_cell_takes_under_a_byte_for_each_number():
    rows = np.random.default_rng(0).normal(50, 3, (2560, 16))
    cells = round_cells(Cells.from_rows(rows).merge(np.arange(2560) % 256))
    assert len(pack_cells(cells)) < 256 * 33


@given(arrays(np.int64, st.integers(0, 20)))
@settings(derandomize=True, deadline=None)
def test_any_integers_pack_without_loss(values):
    np.testing.assert_array_equal(unpack_integers(pack_integers(values), len(values)), values)


def test_packed_integers_by_hand():
    # 3, 2 and 0 fold to 110, 100 and nothing: lengths change by +3, 0, -3, which fold to 6, 0, 5.
    bits = "0000001" + "1" + "000001" + "10" + "00"
    assert pack_integers(np.array([3, 2, 0])) == int(bits.ljust(24, "0"), 2).to_bytes(3)


@pytest.mark.parametrize(
    ("n_columns", "n_cells", "integers", "shared", "cause"),
    [
        (1, 1, [5], [float("nan")], "not finite"),
        (1, 1, [5], [float("inf")], "not finite"),
        (1, 1, [5, 600, 2**62], None, "too large"),
        (1, 1, [5, 5000, 1], None, "out of range"),
        (1, 1, [0, 0, 1], None, "out of range"),
        (2, 1, [5, 0, 0], None, "packed integers"),
        (1, 1, [5, 0, 1, 999, 999], None, "packed integers"),
        (2, 1, [5], [1], "do not match"),
        (0, 0, [], None, "malformed"),
        (1, 1, [5], ["5"], "malformed"),
        (1, 1, [5], [0] * 10**4, "holds over"),
        (10**6, 10**12, [5], None, "too many"),
    ],
)
def test_bad_cells_are_refused(n_columns, n_cells, integers, shared, cause):
    encode = Format("", list, 1).encode
    shared = deflate(encode(shared)) if shared else b""
    with pytest.raises(BadMessage, match=cause):
        unpack_cells(encode([n_columns, n_cells, pack_integers(np.array(integers)), shared]))
