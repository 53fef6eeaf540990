import polars as pl
import pytest

from dsmeans.errors import InputError
from tests.tables.reading import CSV, LINES, NAMES, ROWS, assert_clean, read, write

FRAME = pl.DataFrame(ROWS, schema=NAMES)


def test_tables_are_known_by_their_content(tmp_path):
    write(tmp_path, FRAME[:10].write_csv(), "000000_0")
    FRAME[10:20].write_parquet(tmp_path / "20240305_120000_00001_abcde")
    write(tmp_path, FRAME[20:].write_ndjson(), "licenses_sold.out")
    assert_clean(read(tmp_path))


def test_each_file_that_is_passed_over_is_named(tmp_path):
    others = {
        "_SUCCESS": "",
        "table.csv.bak": CSV,
        "notes.txt": "These rows were\nmeasured in the spring.\n",
        "load.py": "import polars\n\nprint(polars.read_csv('table.csv'))\n",
        "plot.png": b"\x89PNG\r\n\x1a\n" + bytes(99),
        "part.avro": b"Obj\x01" + bytes(99),
    }
    for name, content in {"table.csv": CSV, **others}.items():
        write(tmp_path, content, name)
    with pytest.warns(UserWarning, match="passed over") as warned:
        assert_clean(read(tmp_path))
    assert all(repr(name) in str(warned[0].message) for name in others)
    (tmp_path / "table.csv").unlink()
    with pytest.raises(InputError, match=r"no tables, only .*'part.avro' \(Avro"):
        read(tmp_path)


def test_a_damaged_table_is_never_passed_over(tmp_path):
    write(tmp_path, "\n".join(LINES))
    write(tmp_path, b"PAR1 and no more", "z")
    with pytest.raises(InputError, match="z: the data is damaged"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("marker", "name"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_that_keeps_deleted_rows_is_refused_by_name(tmp_path, marker, name):
    (tmp_path / "sales" / marker).parent.mkdir(parents=True)
    write(tmp_path / "sales", "{}", marker)
    FRAME.write_parquet(tmp_path / "sales" / "part-0.parquet")
    with pytest.raises(InputError, match=rf"{name}.*export"):
        read(tmp_path)


def test_partitions_are_columns_but_no_features_unless_asked_for(tmp_path):
    for folder, rows in (("site=007/day=1", FRAME[:10]), ("site=a%20b/day=2", FRAME[10:])):
        (tmp_path / folder).mkdir(parents=True)
        rows.write_parquet(tmp_path / folder / "part-0.parquet")
    found = read(tmp_path, keep=["site"])
    assert_clean(found)
    assert found.batch.kept["site"].to_list() == ["007"] * 10 + ["a b"] * 20
    assert found.choice.left_out == {"site": "partition", "day": "partition"}
    assert read(tmp_path, columns=["day"]).rows[:, 0].tolist() == [1] * 10 + [2] * 20


@pytest.mark.parametrize("folder", ["width=1", "a=b=c", "=", "a=", "a=1/a=2", "a=1/plain"])
def test_a_folders_name_never_changes_a_files_own_columns(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    FRAME.write_parquet(tmp_path / folder / "part-0.parquet")
    assert_clean(read(tmp_path))


def test_a_partition_of_text_files_is_refused_by_name(tmp_path):
    (tmp_path / "day=1").mkdir()
    write(tmp_path / "day=1", CSV)
    with pytest.raises(InputError, match="'day' is a partition"):
        read(tmp_path, keep=["day"])
