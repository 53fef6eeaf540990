import numpy as np
import pandas as pd
import polars as pl
import pytest

from dsmeans.errors import InputError
from dsmeans.tables.frames import frame_columns, frame_in_columns, frame_names, in_order, is_frame


def rows_of(frame):
    names = frame_names(frame)
    return frame_in_columns(frame, names, frame_columns([frame], names))


@pytest.mark.parametrize("library", [pd, pl])
def test_rows_by_name(library):
    frame = library.DataFrame({"a": [1, 2], "note": ["x", "y"], "b": [0.5, None], "c": [True] * 2})
    assert is_frame(frame) and not is_frame(np.ones(2))
    np.testing.assert_array_equal(rows_of(in_order(frame, ["b", "A"])), [[0.5, 1], [np.nan, 2]])
    np.testing.assert_array_equal(rows_of(frame), [[1, 1, 0, 0.5, 1], [2, 0, 1, np.nan, 1]])
    with pytest.raises(InputError, match="no column 'd'"):
        in_order(frame, ["a", "d"])


@pytest.mark.parametrize("library", [pd, pl])
def test_amounts_that_were_read_as_text_are_neither_levels_nor_dropped(library):
    ages = [str(20 + n % 40) for n in range(400)]
    frame = library.DataFrame(
        {
            "age": [*ages[1:], "-"],
            "pay": [f"${n * 137:,}" for n in range(400)],
            "stars": [str(n % 5) for n in range(400)],
        }
    )
    with pytest.raises(InputError, match="numbers as text in 'age', 'pay', as"):
        rows_of(frame)
    assert rows_of(in_order(frame, ["stars"])).shape == (400, 5)
    codes = library.Series(ages, dtype="category" if library is pd else pl.Categorical)
    assert rows_of(library.DataFrame({"district": codes})).shape == (400, 40)


def test_nullable_pandas_column():
    frame = pd.DataFrame({"a": pd.array([1, None], dtype="Int64")})
    np.testing.assert_array_equal(rows_of(frame), [[1], [np.nan]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_frame_over_an_array_is_not_copied(dtype):
    array = np.ones((5, 3), dtype=dtype)
    assert np.shares_memory(rows_of(pd.DataFrame(array, copy=False)), array)
