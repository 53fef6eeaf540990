import bz2
import gzip
import io
import json
import lzma
import sys
from datetime import date

import numpy as np
import polars as pl
import pytest
import pyzstd
import xlsxwriter

from dsmeans.errors import InputError
from dsmeans.tables.table import open_table
from tests.tables.reading import CSV, HEADER, LINES, NAMES, ROWS, SITES, assert_clean, read, write

FRAME = pl.DataFrame({"site": SITES, "width": ROWS[:, 0], "height": ROWS[:, 1]})
RECORDS = FRAME.to_dicts()
WRITERS = ["csv", "ndjson", "json", "parquet", "ipc", "ipc_stream", "excel"]


def save(frame, folder, writer):
    path = folder / f"table [1].{'xlsx' if writer == 'excel' else writer}"
    getattr(frame, f"write_{writer}")(path)
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def workbook(folder, **sheets):
    with xlsxwriter.Workbook(folder / "book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for position, row in enumerate(rows):
                sheet.write_row(position, 0, row)
    return folder / "book.xlsx"


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_rows_columns_and_gaps(tmp_path, writer):
    frame = FRAME.with_columns(
        FRAME["width"].clone().scatter(3, None),
        n=pl.int_range(30),
        day=date(2020, 1, 2),
        paid=pl.col("width") > 0,
    )
    found = read(save(frame, tmp_path, writer))
    np.testing.assert_array_equal(found.rows, frame["width", "height"].to_numpy())
    assert (found.tally.gapped, found.tally.gaps) == (1, {"width": 1})
    assert found.choice.left_out == {
        "site": "text",
        "n": "row number",
        "day": "timestamp",
        "paid": "true or false",
    }


@pytest.mark.parametrize("writer", WRITERS)
def test_numbers_stored_as_text_stay_features(tmp_path, writer):
    assert_clean(read(save(FRAME.cast(pl.String), tmp_path, writer)))


@pytest.mark.parametrize("writer", ["ndjson", "json", "parquet"])
def test_nested_values_become_columns(tmp_path, writer):
    lists = FRAME.select(v=pl.concat_list(NAMES))
    assert_clean(read(save(lists, tmp_path, writer)), ["v[0]", "v[1]"])
    structs = FRAME.select(size=pl.struct(NAMES))
    assert_clean(read(save(structs, tmp_path, writer)), ["size.width", "size.height"])


@pytest.mark.parametrize("module", [gzip, pyzstd, bz2, lzma])
def test_compressed_whole_or_cut_short(tmp_path, module):
    packed = module.compress(CSV.encode())
    assert_clean(read(write(tmp_path, packed)))
    with pytest.raises(InputError, match="cut short"):
        read(write(tmp_path, packed[:-20]))


@pytest.mark.parametrize("writer", ["parquet", "ipc", "excel"])
def test_binary_file_cut_short(tmp_path, writer):
    content = save(FRAME, tmp_path, writer).read_bytes()
    with pytest.raises(InputError, match=r"damaged|no readable workbook"):
        read(write(tmp_path, content[: len(content) // 2]))


def test_numpy(tmp_path):
    path = tmp_path / "rows.npy"
    for array in (ROWS, np.asfortranarray(ROWS), ROWS.astype(">f8")):
        np.save(path, array)
        assert_clean(read(path), ["x0", "x1"])
    np.save(path, ROWS.astype(np.float32))
    assert read(path).rows.dtype == np.float32
    np.save(path, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="not a NumPy array of numbers"):
        read(path)


def test_json_records_spelled_differently(tmp_path):
    records = [{k.upper(): str(v) for k, v in reversed(r.items())} for r in RECORDS[20:]]
    content = "\ufeff" + json_lines(RECORDS[:20]) + "\r\n\n" + json_lines(records)
    assert_clean(read(write(tmp_path, content)))
    assert_clean(read(write(tmp_path, json.dumps({"rows": RECORDS}, indent=2))))


@pytest.mark.parametrize("orient", ["columns", "index", "split", "records"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    assert_clean(read(write(tmp_path, FRAME.to_pandas().to_json(orient=orient))))


def test_json_object_of_columns(tmp_path):
    assert_clean(read(write(tmp_path, json.dumps(FRAME.to_dict(as_series=False)))))


def test_stray_cell_far_from_the_table_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("ZZ100000", 1)
    with pytest.raises(InputError, match="column ZZ and row 100,000"):
        read(tmp_path / "book.xlsx")


def test_bad_json_lines_are_skipped_in_place(tmp_path):
    bad = '{"width": NaN, "height": null}\n{"width": 1, "hei\n\n{"width": true}\n{}\n'
    found = read(write(tmp_path, json_lines(RECORDS[:2]) + bad + json_lines(RECORDS[2:])))
    assert found.tally.places == ["line 3", "line 4", "line 6", "line 7"]
    np.testing.assert_array_equal(found.rows, ROWS)


def test_deep_json_is_refused(tmp_path):
    with pytest.raises(InputError, match="nested deeper"):
        read(write(tmp_path, '{"a":' * 50 + "1" + "}" * 50))


def test_sheet_with_cover_title_and_blank_row(tmp_path):
    rows = [["Sizes"], [], FRAME.columns, *FRAME.rows()[:5], [], *FRAME.rows()[5:]]
    found = read(workbook(tmp_path, cover=[["Year", 2024]], data=rows))
    assert_clean(found)
    assert np.flatnonzero(~found.batch.usable).tolist() == [5]


def test_sheet_keeps_every_digit(tmp_path):
    rows = [[1.234567890123e-12, 1.234], [0.1234567890123, 12]]
    assert read(workbook(tmp_path, data=[["a", "b"], *rows])).rows.tolist() == rows


def test_sheet_tells_numbers_from_text_with_thousands_points(tmp_path):
    rows = [["a", "b"], ["8.698,08", "1.234"], ["0,5", 1.234]]
    assert read(workbook(tmp_path, data=rows)).rows.tolist() == [[8698.08, 1234], [0.5, 1.234]]


def test_two_tables_need_a_sheet(tmp_path):
    path = workbook(tmp_path, old=[[1, 2]] * 9, new=[FRAME.columns, *FRAME.rows()])
    with pytest.raises(InputError, match="--sheet"):
        read(path)
    assert_clean(read(path, sheet="New"))


def test_folder_of_mixed_files_in_natural_order(tmp_path):
    write(tmp_path, "\n".join([HEADER, *LINES[:10]]), "part-1.csv")
    FRAME[10:20, ::-1].rename(str.upper).write_parquet(tmp_path / "part-2.parquet")
    write(tmp_path, HEADER, "part-3.csv")
    write(tmp_path, "", "part-4.csv")
    write(tmp_path, "\n".join(LINES[20:]), "part-10.csv")
    write(tmp_path, "About these files", "README.txt")
    write(tmp_path, "", "_SUCCESS")
    with pytest.warns(UserWarning, match="README.txt.*_SUCCESS"):
        assert_clean(read(tmp_path))


def test_later_file_with_a_column_missing_or_added(tmp_path):
    first = write(tmp_path, CSV)
    with pytest.raises(InputError, match=r"b\.csv: there is no column 'height'"):
        read(first, write(tmp_path, "width\n1\n", "b.csv"))
    added = write(tmp_path, "width,height,depth\n1,2,3\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: column 'depth'"):
        read(first, added)
    assert len(read(first, added, columns=NAMES).rows) == 31


def test_standard_input_can_be_read_twice_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV.encode()))))
    table = open_table(["-"])
    assert [next(table.frames()).height for _ in range(2)] == [30, 30]
    copy = table.paths[0]
    del table
    assert not copy.exists()


def test_frames_fill_absent_columns(tmp_path):
    frame = next(open_table([write(tmp_path, CSV)]).frames(["site", "depth"]))
    assert frame.rows() == [(site, None) for site in SITES]


def with_late_key(n_rows, late_from, **late):
    rows = np.random.default_rng(0).normal(size=(n_rows, 2))
    records = [{"a": a, "say": 'x": "y'} for a in rows[:, 0]]
    for record, value in zip(records[late_from:], rows[late_from:, 1], strict=True):
        record |= {"b": {"c": value}, **late}
    return "".join(json.dumps(record) + "\n" for record in records), rows


def test_a_json_key_that_comes_late_is_a_column_that_starts_out_empty(tmp_path):
    text, rows = with_late_key(30_000, 5_000, note="n")
    found = read(write(tmp_path, '{"a": 1}\n{"b": {"c": \n' + text, "late.jsonl"))
    assert found.names == ["a", "b.c"]
    assert found.choice.left_out == {"say": "text", "note": "text"}
    assert (found.tally.skipped, found.tally.gapped) == (1, 5_001)
    np.testing.assert_allclose(found.rows[5_001:], rows[5_000:])


def test_a_json_key_may_come_late_in_a_later_file(tmp_path):
    first, second = with_late_key(9_000, 0)[0], with_late_key(2_000, 1_500)[0]
    found = read(write(tmp_path, first, "1.jsonl"), write(tmp_path, second, "2.jsonl"))
    assert (found.tally.rows, found.tally.gapped) == (11_000, 1_500)


@pytest.mark.parametrize("mark", ["#", "//"])
def test_comments_in_json_lines_are_no_rows(tmp_path, mark):
    lines = [json.dumps(dict(zip(NAMES, row, strict=True))) for row in ROWS]
    lines[9:9] = [f"{mark} a pause"]
    assert_clean(read(write(tmp_path, "\n".join([f"{mark} exported today", "", *lines]))))


def test_a_late_json_key_is_found_among_thousands(tmp_path):
    wide = json.dumps({f"feature é {i}": i for i in range(9_000)}).encode()
    late = wide[:-1] + b', "late" : "::1"}'
    table = open_table([write(tmp_path, b"\n".join([b'{"a": 1}'] * 1_000 + [wide, wide, late]))])
    assert table.find("late") == "late"


def test_a_json_key_that_only_a_later_file_has_is_a_column_too(tmp_path):
    (first, _), (second, rows) = with_late_key(50, 50), with_late_key(9_000, 1_500)
    later = write(tmp_path, second, "2.jsonl")
    found = read(write(tmp_path, first, "1.jsonl"), later)
    assert (found.names, found.tally.gapped) == (["a", "b.c"], 1_550)
    np.testing.assert_array_equal(found.rows[1_550:], rows[1_500:])
    with pytest.raises(InputError, match=r"2\.jsonl: column 'b\.c' is not in"):
        read(write(tmp_path, "a\n1.5\n2.5\n"), later)


def test_a_list_that_grows_longer_late_loses_no_item(tmp_path):
    frame = pl.DataFrame({"e": [[0.5, 1.5]] * 1_100 + [[0.5, 1.5, 99.0]] * 9_000})
    found = read(save(frame, tmp_path, "parquet"))
    assert (found.names, found.rows[-1].tolist()) == (["e[0]", "e[1]", "e[2]"], [0.5, 1.5, 99])


@pytest.mark.parametrize("writer", ["parquet", "ndjson"])
def test_the_indices_of_sparse_vectors_are_not_clustered(tmp_path, writer):
    vectors = [{"type": 0, "size": 4, "indices": [0, 3], "values": list(row)} for row in ROWS]
    path = save(FRAME.with_columns(pl.Series("features", vectors)), tmp_path, writer)
    with pytest.raises(InputError, match=r"'features' holds sparse vectors.*vector_to_array"):
        read(path)
    assert_clean(read(path, columns=NAMES))


def test_arff_is_refused_by_name(tmp_path):
    arff = "% Sizes\n\n@RELATION sizes\n@attribute a numeric\n@attribute b numeric\n@data\n1,2\n"
    with pytest.raises(InputError, match=r"ARFF.*export it as CSV"):
        read(write(tmp_path, arff))


def test_a_second_header_in_a_sheet_is_refused(tmp_path):
    rows = [FRAME.columns, *FRAME.rows(), ["site", "height", "width"], *FRAME.rows()]
    with pytest.raises(InputError, match="row 32 names the columns anew"):
        read(workbook(tmp_path, data=rows))


def test_json_lines_whose_first_line_is_very_long(tmp_path):
    records = [RECORDS[0] | {"notes": {"text": "long " * 100_000}}, *RECORDS[1:]]
    assert_clean(read(write(tmp_path, json_lines(records))))
