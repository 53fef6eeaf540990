"""Times of a 12-hour clock that lack their AM or PM."""

from collections.abc import Iterable

import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.times import to_seconds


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
