import numpy as np
import polars as pl
import pytest

from dsmeans.errors import InputError
from dsmeans.tables.formats import delimited, text
from dsmeans.tables.table import open_table
from tests.tables.reading import CSV, NAMES, ROWS, SITES, assert_clean, read, write

FRAME = pl.DataFrame({"site": SITES, "width": ROWS[:, 0], "height": ROWS[:, 1]})
LATER = {
    "reordered": lambda frame: frame[:, ::-1],
    "other case": lambda frame: frame[:, [0, 2, 1]].rename(str.title),
    "added in front": lambda frame: frame.select(pl.lit("x").alias("1st note"), pl.all()),
}
STYLES = [{}, {"separator": "\t", "line_terminator": "\r\n"}, {"quote_style": "always"}]


@pytest.fixture(params=["one block", "small blocks", "small sections"])
def sizes(request, monkeypatch):
    if request.param == "small blocks":
        monkeypatch.setattr(text, "BLOCK_BYTES", 150)
    if request.param == "small sections":
        monkeypatch.setattr(delimited, "SECTION_CELLS", 40)


@pytest.mark.parametrize(("later", "style"), list(zip(LATER, STYLES, strict=True)))
@pytest.mark.parametrize("row", [2, 20])
def test_rows_are_read_by_the_header_above_them(tmp_path, sizes, later, style, row):
    frames = (FRAME[:row], LATER[later](FRAME[row:27]), FRAME[27:])
    found = read(write(tmp_path, "".join(f.write_csv(**style) for f in frames)), keep=["site"])
    assert_clean(found)
    assert found.batch.kept["site"].to_list() == SITES


def test_a_commented_header_changes_too_but_a_mere_comment_does_not(tmp_path):
    def log(frame):
        rows = frame.write_csv(separator="\t", include_header=False)
        return "#path\tconn\n#fields\t" + "\t".join(frame.columns) + "\n" + rows + "#close\tnow\n"

    later = FRAME[5:, ::-1].with_columns(note=pl.lit("-"))
    assert_clean(read(write(tmp_path, log(FRAME[:5]) + log(later))))
    lines = FRAME.select(NAMES).write_csv().splitlines(keepends=True)
    found = read(write(tmp_path, "".join([*lines[:9], "# height,width\n", *lines[9:]])))
    np.testing.assert_array_equal(found.rows, ROWS)


def test_years_as_names(tmp_path):
    found = read(
        write(tmp_path, "land,2020,2021\nA,1.5,2.5\nB,1.5,2.5\nC,1.5,2.5\nland,2021,2020\nD,4,3\n")
    )
    assert found.rows.tolist() == [[1.5, 2.5]] * 3 + [[3, 4]]


def test_years_as_names_above_rows_that_rise_evenly(tmp_path):
    rows = [range(2000, 2012), *(range(start, start + 600, 50) for start in (41_600, 9_300, 770))]
    found = read(write(tmp_path, "".join(f"land,{','.join(map(str, row))}\n" for row in rows)))
    assert (found.names[0], len(found.rows)) == ("2000", 3)


def test_a_header_that_lacks_a_feature_stops_the_run(tmp_path):
    path = write(tmp_path, CSV + "site,width,depth\nsite a,1,2\n")
    with pytest.raises(InputError, match=r"line 32 is a new header, without 'height'.*--columns"):
        read(path)
    assert len(read(path, columns=["width"]).rows) == 31


def test_a_header_within_a_quoted_cell_is_text(tmp_path, sizes):
    quoted = FRAME.with_columns(site=pl.lit("see\nsite,height,width\nabove"))
    assert_clean(read(write(tmp_path, quoted.write_csv())))


def test_a_row_that_holds_a_columns_name_is_a_row(tmp_path):
    found = read(write(tmp_path, CSV + "width,n/a,height\nsite,1,2\n"))
    assert (len(found.rows), found.tally.skipped) == (31, 1)
    games = "home,away,winner,loser\nLeeds,York,home,away\nYork,Bath,away,home\n"
    assert next(open_table([write(tmp_path, games)]).frames())["home"].to_list() == [
        "Leeds",
        "York",
    ]
