"""Cells to Unix seconds."""

from dataclasses import replace

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.batch import Batch, Tally

_YEAR_FIRST = (
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d %H:%M%#z",
)
_DAY_FIRST = ("%d-%m-%Y %I:%M:%S %p", "%d-%m-%Y %H:%M:%S%.f", "%d-%m-%Y %H:%M")
_MONTH_NAMED = ("%d-%b-%Y %H:%M:%S%.f", "%d-%b-%Y %H:%M")
_DATE_WITH_NAME = r"^(\d\d?)[- ]([A-Za-z]{3})[- ](\d{4})"
# The years 2000 to 2099 as a spreadsheet counts days, and its count for 1970.
_SERIAL_DAYS, _SERIAL_1970 = (36_526, 73_051), 25_569
_UNITS = ("days", "seconds")
_DATE_ALONE = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$"
# As a count of seconds, 20240131 would be in 1970.
_DATE_IN_DIGITS = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)$"
# As seconds, this is the year 5138. So a larger count is of milliseconds, or of a finer unit.
_LAST_SECOND = 1e11


def to_seconds(cells: pl.Series, *, day_first: bool, pattern: str | None) -> pl.Series:
    """Null where a cell is no time. One without a zone is taken as UTC.

    For numbers, `pattern` may be "days", as a spreadsheet counts them, or "seconds".
    """
    if cells.dtype in (pl.Datetime, pl.Date):
        return _seconds(cells)
    if pattern is not None and pattern not in _UNITS and cells.dtype == pl.String:
        return _parse(cells.str.strip_chars(), pattern)
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String).str.strip_chars()
    counts = cells.cast(pl.Float64, strict=False)
    if pattern == "days":
        return ((counts - _SERIAL_1970) * 86_400).round(3)
    seconds = _from_counts(counts)
    if seconds.null_count() == cells.null_count() or cells.dtype != pl.String:
        return seconds
    dates = cells.str.strip_suffix(" UTC").str.replace_many(["/", "T"], ["-", " "])
    dates = dates.str.replace(_DATE_WITH_NAME, "$1-$2-$3")
    year_first = dates.str.contains(r"^\d{4}-")
    for known in _YEAR_FIRST + (_DAY_FIRST if day_first else ()) + _MONTH_NAMED:
        unread = (seconds.is_null() & (year_first == (known in _YEAR_FIRST))).arg_true()
        if len(unread):
            seconds.scatter(unread, _parse(dates.gather(unread), known))
    if not day_first and seconds.null_count() == len(seconds):
        _refuse_ambiguous(cells)
    return seconds


def row_times(cells: pl.Series, pattern: str | None = None) -> np.ndarray:
    """`to_seconds` for a table's column of times, where a date alone will do. NaN if no time."""
    if cells.dtype == pl.Duration:
        return (cells.dt.total_microseconds() / 1e6).to_numpy()
    if not (cells.dtype.is_temporal() or (cells.dtype.is_float() and pattern is None)):
        cells = cells.cast(pl.String).str.strip_chars()
        if pattern is None:
            cells = cells.str.replace(_DATE_ALONE, "$1-$2-$3 00:00")
            cells = cells.str.replace(_DATE_WITH_NAME + "$", "$0 00:00")
            cells = cells.str.replace(_DATE_IN_DIGITS, "$1-$2-$3 00:00")
    return to_seconds(cells, day_first=False, pattern=pattern).to_numpy()


def column_times(cells: pl.Series, pattern: str | None) -> np.ndarray:
    """`row_times` for a file, which a spreadsheet may have written."""
    refuse_unclear_unit(cells, pattern)
    return row_times(cells, pattern)


def refuse_unclear_unit(cells: pl.Series, pattern: str | None) -> None:
    if cells.dtype.is_temporal():
        return
    counts = cells.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
    found, (first, last) = counts[np.isfinite(counts)], _SERIAL_DAYS
    if pattern is None and len(found) and first <= found.min() <= found.max() < last:
        raise InputError(
            f"the time {found[0]:g} may count days, as a spreadsheet does, or seconds; say which,"
            " with --time-format days or --time-format seconds"
        )


def dated(batch: Batch, column: str, pattern: str | None, tally: Tally) -> tuple[Batch, np.ndarray]:
    """The batch without the rows that have no time in a kept column, and the others' times."""
    cells = batch.kept[column].filter(batch.usable)
    times = column_times(cells, pattern) if len(cells) else np.empty(0)
    if (has_time := np.isfinite(times)).all():
        return batch, times
    usable, n_undated = batch.usable.copy(), int(np.count_nonzero(~has_time))
    usable[batch.usable] = has_time
    tally.count_undated(column, n_undated, cells[int(has_time.argmin())])
    rows, n_skipped = batch.rows[has_time], batch.n_skipped + n_undated
    return replace(batch, rows=rows, usable=usable, n_skipped=n_skipped), times[has_time]


def _from_counts(counts: pl.Series) -> pl.Series:
    for _ in ("milliseconds", "microseconds", "nanoseconds"):
        counts = (counts / 1000).zip_with(counts > _LAST_SECOND, counts)
    return counts.set(~counts.is_between(0, _LAST_SECOND).fill_null(False), None)


def _parse(cells: pl.Series, pattern: str) -> pl.Series:
    try:
        return _seconds(cells.str.to_datetime(pattern, strict=False, cache=False))
    except pl.exceptions.PolarsError:
        raise InputError(f"--time-format {pattern!r} does not describe a date and time") from None


def _seconds(times: pl.Series) -> pl.Series:
    return times.dt.epoch("us") / 1e6


def _refuse_ambiguous(cells: pl.Series) -> None:
    unclear = cells.filter(cells.str.contains(r"^\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?( |$)"))
    if len(unclear):
        raise InputError(
            f"the time {unclear[0][:40]!r} may have its day or its month first; say which, as in"
            f" --time-format {_likely_pattern(unclear)!r}"
        )


def _likely_pattern(unclear: pl.Series) -> str:
    """For the user to confirm. The month is first if some second number is too large for one."""
    month_first = unclear.str.contains(r"^\d+\D(1[3-9]|[23]\d)").any()
    day, _, clock = unclear[0].partition(" ")
    mark = day.lstrip("0123456789")[0]
    year = "%Y" if day[-4:].isdecimal() else "%y"
    date = mark.join(["%m", "%d", year] if month_first else ["%d", "%m", year])
    hours, noon = ("%I", " %p") if clock.upper().endswith("M") else ("%H", "")
    return f"{date} {hours}{':%M:%S'[: 3 * clock.count(':')]}{noon}" if clock else date
