import numpy as np
import polars as pl
import pytest

from dsmeans.clustering.columns import Column
from dsmeans.errors import InputError
from dsmeans.tables.features import choose_columns, match_columns
from dsmeans.tables.table import open_table
from tests.tables.reading import CSV, read, write

RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=100)
SHUFFLED = RNG.permutation(100)


def table_with(folder, name, values):
    pl.DataFrame({"a": NOISE, name: values}).write_csv(folder / "table.csv")
    return folder / "table.csv"


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("n", np.arange(100), "row number"),
        ("n", np.delete(np.arange(103), [4, 40, 70]), "row number"),
        ("CustomerID", SHUFFLED, "id"),
        ("user_id", SHUFFLED % 7, "id"),
        ("Order No", SHUFFLED + 5000, "id"),
        ("Billing ZIP", SHUFFLED + 10_001, "code"),
        ("postal_code", SHUFFLED % 3 * 1000 + 2000, "code"),
        ("Phone No", SHUFFLED % 50 + 5_550_000_000, "code"),
        ("Unnamed: 0", SHUFFLED, "row number"),
        ("__index_level_0__", SHUFFLED, "row number"),
        ("ts", NOISE, "timestamp"),
        ("created_at", SHUFFLED + 1_700_000_000_000, "timestamp"),
        ("when", np.arange(100) * 60 + 1_700_000_000, "timestamp"),
        ("order_date", SHUFFLED + 45_000, "timestamp"),
        ("seen", ["31/12/2024 10:00"] * 100, "timestamp"),
        ("seen", ["22 Jul 2024", "July 4, 2024"] * 50, "timestamp"),
        ("joined", SHUFFLED + 45_000, "timestamp"),
        ("address", [f"192.168.100.{100 + i}" for i in range(100)], "text"),
        ("note", [None] * 100, "empty"),
    ],
)
def test_left_out_unless_asked_for(tmp_path, name, values, reason):
    path = table_with(tmp_path, name, values)
    assert read(path).choice.left_out == {name: reason}
    if not isinstance(values, list):
        assert read(path, columns=[name.upper()]).names == [name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("paid", SHUFFLED),
        ("response_time", NOISE + 5),
        ("time", SHUFFLED),
        ("has_phone", SHUFFLED % 2),
        ("spend phone", SHUFFLED * 100),
        ("bytes_mobile", SHUFFLED * 10**6),
        ("price index", NOISE),
        ("shifted", NOISE + 1.5e9),
        ("sorted", np.sort(SHUFFLED // 3)),
        ("constant", np.ones(100)),
        ("share", [f"{i}%" for i in SHUFFLED]),
    ],
)
def test_measurements_are_features(tmp_path, name, values):
    assert read(table_with(tmp_path, name, values)).names == ["a", name]


def test_text_with_one_level_is_a_category_only_by_name(tmp_path):
    path = table_with(tmp_path, "note", ["call back", None] * 50)
    assert read(path).choice.hints == ()
    assert read(path, categories=["auto"]).choice.left_out == {"note": "text"}
    assert read(path, categories=["note"]).choice.left_out == {}


def test_mostly_numbers_stays_a_feature(tmp_path):
    cells = ["n/a", "Infinity", None, "broken", *map(str, NOISE[4:])]
    found = read(table_with(tmp_path, "b", cells))
    assert found.names == ["a", "b"]
    assert found.tally.describe_gaps() == "4 rows with gaps, in 'b' (4)"


def test_column_that_starts_empty_stays_a_feature(tmp_path):
    found = read(write(tmp_path, "a,b\n" + "1.5,\n" * 1500 + "1.5,2.5\n" * 9000))
    assert (found.names, found.tally.gapped) == (["a", "b"], 1500)


def test_too_many_skipped_rows_name_the_column(tmp_path):
    path = write(tmp_path, "a,b\n" + "1.5,2.5\n?,?\n?,?\n?,?\n" * 25)
    with pytest.raises(InputError, match=r"skip 75 of 100 rows .* 'b' \(75\)"):
        read(path)
    assert len(read(path, max_skipped=0.8).rows) == 25


def test_units_in_cells_are_not_dropped_as_text(tmp_path):
    with pytest.raises(InputError, match="'mass' holds numbers with units"):
        read(table_with(tmp_path, "mass", [f"{i} kg" for i in SHUFFLED]))


def test_logs_are_chosen_from_the_rows_or_by_name(tmp_path):
    path = table_with(tmp_path, "bytes", np.exp(4 * NOISE))
    for log, expected in [([], [0, 1]), (["auto"], [0, 1]), (["none"], [0, 0]), (["A"], [1, 0])]:
        choice = choose_columns(open_table([path]), log=log).with_logs(read(path).rows, scale=True)
        assert [column.log for column in choice.columns] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["widht"]}, "did you mean 'width'"),
        ({"log": ["site"]}, "'site' holds text such as 'site a'"),
        ({"categories": ["width"]}, "'width' is no category"),
        ({"ignore": ["site", "width", "height"]}, "no numeric column"),
        ({"ignore": ["width"], "log": ["width"]}, "--log names 'width'"),
    ],
)
def test_bad_requests(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        choose_columns(open_table([write(tmp_path, CSV)]), **arguments)


def test_text_is_a_category_when_asked_for_or_when_there_is_nothing_else(tmp_path):
    path, levels = write(tmp_path, CSV), np.tile(np.eye(3), (10, 1))
    assert "--categories auto" in read(path).choice.hints[0]
    for asked in (
        {"categories": ["auto"]},
        {"categories": ["SITE"]},
        {"columns": ["site", "width"]},
    ):
        np.testing.assert_array_equal(read(path, **asked).rows[:, :3], levels)
    np.testing.assert_array_equal(read(path, ignore=["width", "height"]).rows, levels)


def test_levels_are_found_past_the_sample_in_a_file_of_nothing_but_text(tmp_path):
    found = read(write(tmp_path, "colour,size\n" + "red,S\n" * 1500 + "Blue,L\n blue ,\n" * 200))
    labels = [column.label for column in found.choice.columns]
    assert labels == ["colour=blue", "colour=red", "size=L", "size=S"]
    np.testing.assert_array_equal(found.rows[-1], [1, 0, np.nan, np.nan])


def test_models_and_tables_without_names_match_by_position(tmp_path):
    for content, names, theirs in [(CSV, "x0 x1", "width height"), ("1.5,2\n", "a b", "x0 x1")]:
        columns = match_columns(
            open_table([write(tmp_path, content)]), [*map(Column, names.split())]
        )
        assert [column.name for column in columns] == theirs.split()
