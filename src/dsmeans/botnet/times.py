"""Cells to Unix seconds."""

from collections.abc import Iterable

import polars as pl

from dsmeans.errors import InputError

_YEAR_FIRST = (
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M",
)
_DAY_FIRST = ("%d-%m-%Y %I:%M:%S %p", "%d-%m-%Y %H:%M:%S%.f", "%d-%m-%Y %H:%M")
# As seconds, this is the year 5138. So a larger count is of milliseconds, or of a finer unit.
_LAST_SECOND = 1e11


def to_seconds(cells: pl.Series, *, day_first: bool, pattern: str | None) -> pl.Series:
    """Null where a cell is no time. One without a zone is taken as UTC: only gaps matter here."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return _seconds(cells)
    if pattern is not None and cells.dtype == pl.String:
        return _parse(cells.str.strip_chars(), pattern)
    if not cells.dtype.is_numeric():
        cells = cells.cast(pl.String).str.strip_chars()
    seconds = _from_counts(cells.cast(pl.Float64, strict=False))
    if seconds.null_count() == cells.null_count() or cells.dtype != pl.String:
        return seconds
    dates = cells.str.replace_many(["/", "T"], ["-", " "])
    year_first = dates.str.contains(r"^\d{4}-")
    for known in _YEAR_FIRST + (_DAY_FIRST if day_first else ()):
        unread = (seconds.is_null() & (year_first == (known in _YEAR_FIRST))).arg_true()
        if len(unread):
            seconds.scatter(unread, _parse(dates.gather(unread), known))
    if not day_first and seconds.null_count() == len(seconds):
        _refuse_ambiguous(cells)
    return seconds


def bare_hours(cells: pl.Series) -> pl.Series:
    """For each time such as "4/7/2017 1:00", its hour since 1970 as written. Null for others."""
    texts = cells.cast(pl.String).str.strip_chars()
    bare = texts.str.contains(r"^\d\d?[-/]\d\d?[-/]\d{4} [\d:.]+$").fill_null(False)
    return (to_seconds(texts.set(~bare, None), day_first=True, pattern=None) // 3_600).cast(int)


def afternoons(hours: Iterable[int]) -> list[int]:
    """Which of these `bare_hours` are after noon, if they are of a 12-hour clock.

    A day's hours lie on a dial, and the capture is taken to begin after their longest gap.
    """
    days: dict[int, list[int]] = {}
    for hour in sorted(hours):
        days.setdefault(hour // 24, []).append(hour % 24)
    if any(not 1 <= hour <= 12 for dial in days.values() for hour in dial):
        return []
    later = []
    for day, dial in days.items():
        gaps = [hour - before for before, hour in zip([dial[-1] - 12, *dial], dial, strict=False)]
        if gaps.count(max(gaps)) > 1:
            raise InputError(
                "the times may be of a 12-hour clock, but have no AM or PM. If they are of a"
                " 24-hour clock, say so, as in --time-format '%d/%m/%Y %H:%M:%S'"
            )
        later += [24 * day + hour for hour in dial[: gaps.index(max(gaps))]]
    return later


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
            " --time-format '%d/%m/%Y %H:%M:%S'"
        )
