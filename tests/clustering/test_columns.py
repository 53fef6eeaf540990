import numpy as np
import pytest

from dsmeans.clustering.columns import Column, as_rows, as_weights, check_values, restore, transform
from dsmeans.errors import InputError

COLUMNS = (Column("age"), Column("pay", log=True))


def test_the_log_keeps_zero_and_sign_and_is_undone():
    rows = np.array([[5, np.e - 1], [-5, 1 - np.e**2], [0, 0]])
    logged = transform(rows, COLUMNS)
    np.testing.assert_allclose(logged, [[5, 1], [-5, -2], [0, 0]])
    np.testing.assert_allclose(restore(logged, COLUMNS), rows)
    assert rows[0, 1] == np.e - 1


def test_rows_that_need_nothing_are_not_copied():
    rows = np.ones((4, 2), np.float32)[::2]
    assert transform(as_rows(rows), [Column("a"), Column("b")]) is rows


@pytest.mark.parametrize(
    "rows", [[1, 2], [[1, 2], [3]], [["a", "b"]], [[1j, 2]], [[1, 2, 3]], np.empty((3, 0)), None]
)
def test_what_is_no_table_of_two_real_columns_is_refused(rows):
    with pytest.raises(InputError):
        as_rows(rows, 2)


@pytest.mark.parametrize("weights", [[1], [[1, 2]], [1, -1], [1, np.nan], [1, np.inf], ["a", "b"]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="weights"):
        as_weights(weights, 2)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.parametrize(
    ("value", "dtype", "word"),
    [
        (np.inf, "f2", "infinity"),
        (-np.inf, "f4", "infinity"),
        (1e200, "f8", "1e"),
    ],
)
def test_the_first_bad_value_is_located(layout, value, dtype, word):
    rows = layout(np.zeros((6, 2), dtype))
    rows[0, 0] = np.nan
    check_values(rows, COLUMNS)
    rows[2, 1] = rows[4, 0] = value
    with pytest.raises(InputError, match=rf"row 2, column 1 \(pay\) is {word}"):
        check_values(rows, COLUMNS)
    with pytest.raises(InputError, match=r"row 4, column 0 \(age\)"):
        check_values(rows, COLUMNS, np.array([3, 4]))
