"""A sheet of an Excel workbook as a source."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import fastexcel
import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables import names
from dsmeans.tables.formats.columnar import part_of
from dsmeans.tables.infer import layout, records
from dsmeans.tables.infer.numbers import find_marks
from dsmeans.tables.limits import MAX_SHEET_CELLS, check_unstreamed, check_width
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import SAMPLE_ROWS, Part
from dsmeans.words import looks_numeric

# A cover or a page of notes has fewer rows with numbers in them than this.
_LEAST_TABLE_ROWS = 5
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]{0,99}>')


class SheetSource:
    unit = "row"
    open_ended = False

    def __init__(self, content: bytes, options: ReadOptions) -> None:
        grid = _read_grid(content, options)
        header = layout.find_header(_first_records(grid, options), options)
        cells = grid[:, : len(header.names)]
        cells.columns = header.names
        places = np.arange(1, grid.height + 1)
        wanted = (places >= header.first_line) & ~np.isin(places, options.skip_lines)
        self._cells, self._places = cells.filter(wanted), places[wanted]
        empty = pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == "")
        self._blank = self._cells.select(empty).to_series().to_numpy()
        _refuse_new_header(self._cells, self._places)
        self.named = header.named
        self.sample = self._cells.filter(~self._blank).head(SAMPLE_ROWS)
        self.marks = find_marks(self.sample, options.decimal)

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        part = part_of(self._cells, numbers, raw, self._places, self.marks)
        yield replace(part, blank=self._blank)


def _refuse_new_header(cells: pl.DataFrame, places: np.ndarray) -> None:
    known = set(map(names.key, cells.columns))
    numeric = pl.any_horizontal(pl.all().cast(pl.Float64, strict=False).is_not_null())
    worded = ~cells.select(numeric).to_series()
    share = 1.0 if worded.all() else 0.5
    for place, row in zip(places[worded], cells.filter(worded).iter_rows(), strict=True):
        written = [(cell or "").strip() for cell in row]
        if records.names_again(written, known, share) and names.clean(written) != cells.columns:
            raise InputError(
                f"row {place:,} names the columns anew; put each table on a sheet of its own"
            )


def _read_grid(content: bytes, options: ReadOptions) -> pl.DataFrame:
    """A sheet's cells as text, from its first row on."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                _check_size(archive)
        workbook = fastexcel.read_excel(content)
        name = _pick_sheet(workbook, options)
        load = partial(workbook.load_sheet, name, header_row=None, skip_rows=0)
        check_width((sheet := load(dtypes="string")).width)
        views = (sheet, load(dtypes="float"), load(dtypes="boolean"))
        columns = zip(*(view.to_polars() for view in views), strict=True)
        return pl.DataFrame([_in_full(*column) for column in columns])
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"this is no readable workbook (unpack a .zip first): {reason}") from None


def _check_size(archive: zipfile.ZipFile) -> None:
    """The library holds a sheet as a full grid, so one stray cell can ask for all of memory."""
    check_unstreamed(sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            cells = _FILLED_CELL.finditer(archive.read(name))
            last_rows = {b"A": b"1"} | {cell[1]: cell[2] for cell in cells}
            letters = max(last_rows, key=lambda column: (len(column), column))
            width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
            height = max(map(int, last_rows.values()))
            if width * height > MAX_SHEET_CELLS:
                raise InputError(
                    f"a sheet reaches column {letters.decode()} and row {height:,}, past the limit"
                    f" of {MAX_SHEET_CELLS:,} cells; look for a stray cell, or save it as CSV"
                )


def _in_full(text: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """The library's text of a number has nine decimals at most; put the digits back.

    Only a true number has a truth value. An added zero keeps a true 1.234 from being read as a
    thousand and more, as the same text would be among decimal commas.
    """
    is_number = truths.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
    digits = numbers.cast(pl.String).str.replace(r"(\.\d{3})$", "${1}0")
    return digits.zip_with((is_number & (numbers % 1 != 0)).fill_null(False), text).alias(text.name)


def _pick_sheet(workbook: fastexcel.ExcelReader, options: ReadOptions) -> str:
    sheets = workbook.sheet_names
    if options.sheet is not None:
        if (name := names.NameIndex(sheets).get(options.sheet)) is None:
            raise InputError(f"there is no sheet {options.sheet!r}, only {names.listed(sheets)}")
        return name
    if len(sheets) == 1:
        return sheets[0]
    sizes = {name: _rows_with_numbers(workbook, name, options) for name in sheets}
    tables = [name for name, size in sizes.items() if size >= _LEAST_TABLE_ROWS]
    if len(tables) > 1:
        raise InputError(f"sheets {names.listed(tables)} each hold a table; pick one with --sheet")
    return max(sheets, key=sizes.__getitem__)


def _rows_with_numbers(workbook: fastexcel.ExcelReader, name: str, options: ReadOptions) -> int:
    grid = workbook.load_sheet(name, header_row=None, dtypes="string").to_polars()
    return sum(any(map(looks_numeric, record.cells)) for record in _first_records(grid, options))


def _first_records(grid: pl.DataFrame, options: ReadOptions) -> list[records.Record]:
    rows = grid.head(records.LAYOUT_LINES + (options.header_line or 0)).iter_rows()
    found = (
        records.Record(line, line, [(cell or "").strip() for cell in cells])
        for line, cells in enumerate(rows, start=1)
    )
    return [record for record in found if record.filled]
