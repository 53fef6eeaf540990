import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsmeans.errors import InputError
from dsmeans.tables.formats import text
from dsmeans.tables.limits import MAX_COLUMNS, MAX_LINE_BYTES
from dsmeans.tables.table import open_table
from tests.tables.reading import CSV, HEADER, LINES, ROWS, SITES, assert_clean, read, write

BODY = "\n".join([*LINES, ""])
PAIRS = "".join(f"{a},{b}\n" for a, b in ROWS)


def with_line(number, line):
    lines = CSV.splitlines()
    lines.insert(number - 1, line)
    return "\n".join(lines)


def formatted(number, separator=";"):
    rows = (f"x{separator}{number(a)}{separator}{number(b)}\n" for a, b in ROWS)
    return HEADER.replace(",", separator) + "\n" + "".join(rows)


SAME_TABLE = {
    "clean": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "aligned spaces": "  width    height\n" + "".join(f"{a:8} {b:10}  \n" for a, b in ROWS),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "quoted decimal commas": formatted(lambda x: f'"{x}"'.replace(".", ","), ","),
    "spaces and decimal commas": "width height\n" + PAIRS.replace(",", " ").replace(".", ","),
    "thousands commas": formatted(lambda x: f'"{x:,.2f}"', ","),
    "thousands points": formatted(lambda x: f"{x:,.2f}".translate({44: ".", 46: ","})),
    "thousands spaces": formatted(lambda x: f"{x:,.2f}".replace(",", "\u202f")),
    "accounting": formatted(lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:.2f})"),
    "typeset minus": CSV.replace("-", "−"),
    "byte-order mark": "\ufeff" + CSV,
    "windows line ends": CSV.replace("\n", "\r\n"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "doubled returns": CSV.replace("\n", "\r\r\n"),
    "no final newline": CSV.rstrip(),
    "blank lines": "\n\n" + CSV.replace("\n", "\n\n  \n"),
    "empty rows": with_line(5, ",,") + "\n,,\n,,\n",
    "spaces around": CSV.replace(",", " , ").replace("\n", " \n"),
    "all quoted": "\n".join(f'"{line}"'.replace(",", '","') for line in CSV.splitlines()),
    "spaces before quotes": "\n".join(f'"{x}"'.replace(",", '", "') for x in CSV.splitlines()),
    "trailing separator": CSV.replace("\n", ",\n"),
    "title": "Sizes, by site\n\n" + CSV,
    "padded title": "Sizes,,\n,,\n" + CSV,
    "metadata": "Rows,30\nUnit,mm\n" + CSV,
    "declared separator": "sep=;\n" + CSV.replace(",", ";"),
    "comments": "# measured twice\n" + with_line(9, "# checked") + "\n# end\n",
    "commented header": "# width height\n" + PAIRS.replace(",", " "),
    "repeated header": with_line(12, HEADER),
    "inch marks": CSV.replace("site a", '5" pipe'),
    "line breaks in cells": CSV.replace("site b", '"site,\n""b"""'),
    "hashes in cells": CSV.replace("site ", "#ff00"),
    "row names without a header": "width,height\n"
    + "".join(f'"{i}",{a},{b}\n' for i, (a, b) in enumerate(ROWS, 1)),
    "pandas index": ",width,height\n"
    + "".join(f"{i ^ 5},{a},{b}\n" for i, (a, b) in enumerate(ROWS)),
    "cells that look compressed": CSV.replace("site a", "x^2"),
}


@pytest.mark.parametrize("block_bytes", [text.BLOCK_BYTES, 150])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_resaved_file_reads_as_the_clean_one(tmp_path, monkeypatch, form, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    assert_clean(read(write(tmp_path, SAME_TABLE[form])))


def test_no_header_loses_no_row(tmp_path):
    assert_clean(read(write(tmp_path, BODY)), ["x1", "x2"])
    assert_clean(read(write(tmp_path, "Sizes\n" + PAIRS)), ["x0", "x1"])


def test_bad_first_row_is_no_header(tmp_path):
    found = read(write(tmp_path, "n/a,n/a\n" + PAIRS))
    assert (found.names, found.tally.places) == (["x0", "x1"], ["line 1"])


@pytest.mark.parametrize("header", ["0,1", "2023,2024"])
def test_numbers_as_names(tmp_path, header):
    assert_clean(read(write(tmp_path, f"{header}\n{PAIRS}")), header.split(","))


def test_wavelengths_as_names(tmp_path):
    rows = [np.arange(400, 405, 0.5), *ROWS.reshape(6, 10)]
    found = read(write(tmp_path, "\n".join(",".join(map(str, row)) for row in rows)))
    assert (found.names[1], len(found.rows)) == ("400.5", 6)


def test_bad_cell_right_below_the_header(tmp_path):
    assert read(write(tmp_path, with_line(2, "site a,broken,2"))).tally.gaps == {"width": 1}


def test_one_column_and_one_row(tmp_path):
    assert read(write(tmp_path, "body mass\n3\n\n7\n")).rows.tolist() == [[3], [7]]
    assert read(write(tmp_path, "a,b\n3,7")).rows.tolist() == [[3, 7]]


def test_names_are_not_patterns(tmp_path):
    assert_clean(read(write(tmp_path, "*,^a$\n" + PAIRS)), ["(*)", "(^a$)"])


def test_duplicate_names_keep_both_columns(tmp_path):
    assert_clean(read(write(tmp_path, "a, a\n" + PAIRS)), ["a", "a_2"])


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (with_line(2, "name,mm,mm"), "--skip-lines 2", {"skip_lines": (2,)}),
        (with_line(2, ",(mm),(mm)"), "--skip-lines 2", {"skip_lines": (2,)}),
        (with_line(1, "where,size,size"), "--header-line 2", {"header_line": 2}),
        (CSV + "Total,{},{}".format(*ROWS.sum(0)), "line 32 .* --totals", {"totals": "skip"}),
        (CSV + ",{:.1f},{:.0f}".format(*ROWS.sum(0)), "line 32 .* --totals", {"totals": "skip"}),
        (CSV + "Average,{},{}".format(*ROWS.mean(0)), "line 32 .* --totals", {"totals": "skip"}),
        (with_line(9, "Subtotal,1,2"), "line 9 .* --totals", {"totals": "skip"}),
        (CSV.replace("site a", "Zürich").encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        (CSV.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CSV.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
    ],
    ids=range(10),
)
def test_ambiguity_names_the_option_that_settles_it(tmp_path, content, message, options):
    path = write(tmp_path, content)
    with pytest.raises(InputError, match=message):
        read(path)
    assert_clean(read(path, **options))


def test_totals_can_be_kept(tmp_path):
    assert len(read(write(tmp_path, CSV + "Total,1,2"), totals="keep").rows) == 31


def test_total_as_a_category_is_data(tmp_path):
    assert_clean(read(write(tmp_path, CSV.replace("site c", "Total"))))


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [('a,b\n"1,234",5\n12,6\n', 1234, 1.234), ("a;b\n1.234;5\n12;6\n", 1.234, 1234)],
)
def test_thousands_or_decimals(tmp_path, content, point, comma):
    path = write(tmp_path, content)
    with pytest.raises(InputError, match=r"'1.234' in column 'a' .* --decimal"):
        read(path)
    assert read(path, decimal=".").rows[0, 0] == point
    assert read(path, decimal=",").rows[0, 0] == comma


@pytest.mark.parametrize(
    "content", ['a,b\n"$57,300",5.5\n"$8,100",6\n', "a;b\n57.300 €;5,5\n8.100 €;6\n"]
)
def test_decimals_in_one_column_settle_the_thousands_in_another(tmp_path, content):
    assert read(write(tmp_path, content)).rows.tolist() == [[57_300, 5.5], [8_100, 6]]


def test_a_comma_among_decimal_points_may_be_mistyped(tmp_path):
    with pytest.raises(InputError, match="two readings"):
        read(write(tmp_path, 'a,b\n"1,234",5\n"1,236",6\n1.25,7\n'))


def test_one_column_of_decimal_commas(tmp_path):
    path = write(tmp_path, "mass\n1,5\n22,25\n3,5\n")
    with pytest.raises(InputError, match="--separator"):
        read(path)
    assert read(path, separator=";").rows.ravel().tolist() == [1.5, 22.25, 3.5]


def test_unquoted_comma_does_not_shift_values(tmp_path):
    found = read(write(tmp_path, with_line(4, "site d,7,1.5,2.5")))
    assert found.tally.places == ["line 4"]
    np.testing.assert_array_equal(found.rows, ROWS)


@pytest.mark.parametrize("later", ["site b", '"site b"'])
def test_unclosed_quote_swallows_no_rows(tmp_path, later):
    content = with_line(4, '"site d,1,2') + f"\n{later},3,4\n"
    with pytest.raises(InputError, match="line 4 opens a quote"):
        read(write(tmp_path, content))


def test_line_numbers_count_blank_lines_and_broken_cells(tmp_path):
    content = 'Title\na,b,note\n1.5,2,"x\ny"\n\nn/a,?,z\n' + "3.5,4,z\n" * 9 + ",Infinity,z\n"
    found = read(write(tmp_path, content))
    assert found.tally.places == ["line 6", "line 16"]
    assert found.tally.blame == {"a": 2, "b": 2}


def test_late_fraction_in_a_column_of_integers(tmp_path):
    found = read(write(tmp_path, "a,b\n" + "1,5\n7,2\n" * 3000 + "0.5,1e3\n"))
    assert found.rows[-1].tolist() == [0.5, 1000]


def test_zeek_header(tmp_path):
    head = "#separator \\x09\n#path\tconn\n#fields\tsite\twidth\theight\n#types\ta\tb\tc\n"
    path = write(tmp_path, head + BODY.replace(",", "\t") + "#close\n")
    assert_clean(read(path))
    assert next(open_table([path]).frames(["Site"]))["Site"].to_list() == SITES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        ("1," * (MAX_COLUMNS + 1), "the limit is 10,000"),
        (CSV + "x" * (MAX_LINE_BYTES + 1), "longer than the limit"),
        (bytes(range(256)), "not utf-8"),
    ],
    ids=range(5),
)
def test_refusals(tmp_path, content, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read(write(tmp_path, content))


NUMBERS = st.floats(-1e99, 1e99)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    rows=st.lists(st.tuples(NUMBERS, st.text('ab ,;\t"\né#'), st.none() | NUMBERS), max_size=12),
    separator=st.sampled_from(",;\t"),
    block_bytes=st.integers(20, 400),
)
def test_reads_back_what_the_csv_module_wrote(tmp_path_factory, rows, separator, block_bytes):
    rows = [(0.5, "a", 2.5)] * 15 + rows
    content = io.StringIO()
    csv.writer(content, delimiter=separator).writerows([("a", "note", "b"), *rows])
    path = write(tmp_path_factory.mktemp("csv"), content.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", block_bytes)
        found = read(path, keep=["note"], max_skipped=1, totals="keep")
    np.testing.assert_array_equal(found.rows, np.array([[a, b] for a, _, b in rows], float))
    notes = found.batch.kept["note"].fill_null("")
    assert [note.strip() for note in notes] == [note.strip() for _, note, _ in rows]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.text('12.,;" \t\r\n#a{}[]:-', max_size=40))
def test_any_text_gives_rows_or_one_line(tmp_path_factory, content):
    try:
        found = read(write(tmp_path_factory.mktemp("any"), content))
    except InputError as error:
        assert "\n" not in str(error)
        assert "damaged" not in str(error)
    else:
        assert len(found.rows) and np.isfinite(found.rows).any(axis=1).all()
