import polars as pl
import pytest

from dsmeans.errors import InputError
from dsmeans.tables.times import column_times
from tests.dated import MARCH


@pytest.mark.parametrize(
    ("cells", "pattern"),
    [
        (["1 Mar 2024", "01-Mar-2024 06:00:00"], None),
        (["2024.3.1", "2024-03-01 07:00+01:00"], None),
        (["01/03/2024 00:00", "01/03/2024 06:00"], "%d/%m/%Y %H:%M"),
        ([45352, 45352.25], "days"),
    ],
)
def test_times_as_files_hold_them(cells, pattern):
    times = column_times(pl.Series(cells, strict=False), pattern)
    assert times.tolist() == [MARCH, MARCH + 6 * 3600]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/03/2024", "22/03/2024"],
        ["3/1/2024 12:00 AM", "3/22/2024 1:30 PM"],
        ["01.03.24 00:00:00", "02.03.24 06:00:00"],
    ],
)
def test_the_pattern_that_a_refusal_suggests_reads_the_file(cells):
    with pytest.raises(InputError, match="day or its month first") as refusal:
        column_times(pl.Series(cells), None)
    pattern = str(refusal.value).split("'")[-2]
    assert column_times(pl.Series(cells), pattern)[0] == MARCH


def test_numbers_that_may_be_a_spreadsheets_days_are_not_guessed_at():
    with pytest.raises(InputError, match="--time-format days"):
        column_times(pl.Series(["45352", "45353"]), None)
    assert column_times(pl.Series(["45352"]), "seconds").tolist() == [45352]
    assert column_times(pl.Series(["0", "45352"]), None).tolist() == [0, 45352]
