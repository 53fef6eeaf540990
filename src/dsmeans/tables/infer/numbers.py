"""Cells to numbers, as people and spreadsheets write them.

Polars parses every number. Cells that it refuses are stripped of their dress (spaces, currency
signs, thousands marks) and offered again. Only 1,234 and 1.234 have two readings, and for those
the rest of the table decides or the reader stops.
"""

from dataclasses import dataclass

import polars as pl

from dsmeans.errors import InputError
from dsmeans.words import CURRENCY

_LEADING_GROUP = r"^[-+]?[1-9]\d{0,2}"


@dataclass(frozen=True)
class Marks:
    """How a table writes its numbers."""

    decimal: str = "."
    grouped: bool = False
    """Whether the other mark is known to part thousands."""
    lenient: bool = False
    """Whether a cell with two readings is just no number, as in a stream that must go on."""

    @property
    def other(self) -> str:
        return "," if self.decimal == "." else "."


POINT = Marks()


def find_marks(sample: pl.DataFrame, decimal: str | None, separator: str | None = None) -> Marks:
    """The marks that the user named, or else those that the sample's cells bear out."""
    if decimal is not None:
        return Marks(decimal, grouped=True)
    columns = [column for column in sample if column.dtype == pl.String]
    if not columns:
        return POINT
    cells = pl.concat(columns).drop_nulls()
    if separator != ";" and not cells.str.contains(",", literal=True).any():
        return POINT
    cells = _undress(cells)
    points, commas = _count_decimals(cells, Marks(".")), _count_decimals(cells, Marks(","))
    if separator == ";" and not points and not commas:
        _refuse_thousands_points(columns)
    marks = Marks(",") if commas > points else POINT
    is_settled = bool(points) != bool(commas)
    grouped = cells.str.contains(_surely_grouped(marks)).any() or (
        is_settled and any(_is_whole_in_thousands(column, marks) for column in columns)
    )
    return Marks(marks.decimal, grouped)


def to_numbers(cells: pl.Series, marks: Marks = POINT) -> pl.Series:
    """The cells as floats, null where a cell is no number. Float32 stays as it is."""
    if cells.dtype in (pl.Float32, pl.Float64):
        return cells
    if cells.dtype.is_temporal() or cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return (cells.to_physical() if cells.dtype.is_temporal() else cells).cast(pl.Float64)
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return pl.Series(cells.name, dtype=pl.Float64).extend_constant(None, len(cells))
    cells = cells.cast(pl.String)
    if marks.decimal == ",":
        return _read_dressed(cells, marks)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    refused = (numbers.is_null() & cells.str.contains(r"\d")).arg_true()
    if refused.is_empty():
        return numbers
    return numbers.scatter(refused, _read_dressed(cells.gather(refused), marks))


def _read_dressed(written: pl.Series, marks: Marks) -> pl.Series:
    cells = _undress(written)
    if not marks.grouped:
        unclear = cells.str.contains(_two_readings(marks.other))
        if unclear.any() and not marks.lenient:
            raise _ambiguous(written.name, written.filter(unclear)[0], marks.other)
        cells = cells.set(unclear.fill_null(False), None)
    cell = pl.first()
    bare = (
        pl.when(cell.str.contains(_grouped(marks)))
        .then(cell.str.replace_all(marks.other, "", literal=True))
        .otherwise(cell)
        .str.replace(",", ".", literal=True)
    )
    number = bare.str.strip_suffix("%").cast(pl.Float64, strict=False)
    share = pl.when(cell.str.ends_with("%")).then(number / 100).otherwise(number)
    return cells.to_frame("cell").select(share).to_series().alias(written.name)


def _undress(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    if not cells.str.contains(r"[^0-9.,eE+-]|-$").any():
        return cells
    cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace_all("−", "-", literal=True)
        .str.replace(rf"^([-+(]?){CURRENCY} ?| ?{CURRENCY}(\)?)$", "${1}${2}")
        .str.replace(" %", "%", literal=True)
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )
    cells = cells.to_frame("cell").select(cell).to_series()
    spaced = cells.str.contains(_LEADING_GROUP + r"([ '’]\d{3})+([.,]\d+)?%?$").fill_null(False)
    return cells.str.replace_all("[ '’]", "").zip_with(spaced, cells)


def _two_readings(mark: str) -> str:
    return rf"{_LEADING_GROUP}[{mark}]\d{{3}}%?$"


def _grouped(marks: Marks) -> str:
    return rf"{_LEADING_GROUP}([{marks.other}]\d{{3}})+([{marks.decimal}]\d+)?%?$"


def _surely_grouped(marks: Marks) -> str:
    """1,234.5 or 1,234,567; but not four groups, which may be an IP address."""
    group = rf"[{marks.other}]\d{{3}}"
    return rf"{_LEADING_GROUP}(({group})+[{marks.decimal}]\d+|({group}){{2}})%?$"


def _count_decimals(cells: pl.Series, marks: Marks) -> int:
    """How many cells can only be read with this decimal mark."""
    plain = cells.str.contains(rf"^[-+]?\d*[{marks.decimal}]\d+([eE][-+]?\d+)?%?$")
    plain &= ~cells.str.contains(_two_readings(marks.decimal))
    return int((plain | cells.str.contains(_surely_grouped(marks))).sum())


def _is_whole_in_thousands(column: pl.Series, marks: Marks) -> bool:
    """Several such as 57,300 and no decimals. One, or some among decimals, may be mistyped."""
    cells = _undress(column.drop_nulls())
    n_unclear = cells.str.contains(_two_readings(marks.other)).sum()
    return n_unclear > 1 and not cells.str.contains(rf"[{marks.decimal}]\d").any()


def _refuse_thousands_points(columns: list[pl.Series]) -> None:
    """Semicolons come from places where 1.234 beside 987 is likely to be a thousand and more."""
    for column in columns:
        cells = column.str.strip_chars()
        unclear = cells.filter(cells.str.contains(_two_readings(".")))
        if len(unclear) and cells.str.contains(r"^-?\d{1,3}$").any():
            raise _ambiguous(column.name, unclear[0], ".")


def _ambiguous(column: str, cell: str, mark: str) -> InputError:
    word, other = ("comma", ".") if mark == "," else ("point", ",")
    return InputError(
        f"{cell.strip()!r} in column {column!r} has two readings: pass --decimal '{mark}' if the"
        f" {word} is the decimal mark, or --decimal '{other}' if it parts thousands"
    )
