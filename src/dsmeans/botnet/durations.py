"""The unit of a log's durations, which tools disagree on and seldom state."""

import re

import numpy as np
import polars as pl

from dsmeans.errors import InputError

UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_ENDINGS = {
    "ms": r"milli(s|sec|secs|seconds)|msecs?|(\b|_|duration)ms",
    "us": r"micro(s|sec|secs|seconds)|usecs?|(\b|_|duration)[uµμ]s",
    "ns": r"nano(s|sec|secs|seconds)|nsecs?|(\b|_|duration)ns",
    "s": r"seconds|secs?|(\b|_)s",
}
# Ends that are cut to the second, or even the minute, still tell units 1,000 times apart by then.
_TELLING_SECONDS = 120
_MOST_PACKETS_PER_SECOND = 1e7
# A few flows outlast a day. If one in twenty seems to, the unit is a finer one.
_LONG_SECONDS, _LONG_SHARE = 86_400, 0.05


def named_unit(column: str) -> str | None:
    """The unit that a name such as "FLOW_DURATION_MILLISECONDS" or "dur (ms)" ends in."""
    name = column.lower().rstrip(")] ")
    return next((unit for unit, end in _ENDINGS.items() if re.search(f"({end})$", name)), None)


def shown_unit(cells: pl.DataFrame, column: str, usual: tuple[str, ...]) -> str | None:
    """The unit that some flows show, or None if it makes no difference to them.

    `cells` has `duration`, `packets` and `span`, which is null if the log has no ends. Without
    ends, it is the only one of the format's `usual` units that the durations can have.
    """
    cells = cells.filter(pl.col("duration").is_finite(), pl.col("duration") > 0)
    if cells.is_empty():
        return None
    timed = cells.filter(pl.col("span") >= 0)
    if (seconds := timed["span"].sum()) >= _TELLING_SECONDS:
        ratio = np.log(float(seconds) / float(timed["duration"].sum()))
        return min(UNITS, key=lambda unit: abs(np.log(UNITS[unit]) - ratio))
    possible = [unit for unit in usual if _is_possible(cells, UNITS[unit])]
    if len(possible) != 1:
        raise InputError(
            f"the unit of {column!r} is unclear, as in {cells['duration'][0]:g}; say which it is,"
            f" with --duration-unit {'|'.join(UNITS)}"
        )
    return possible[0]


def _is_possible(cells: pl.DataFrame, unit: float) -> bool:
    duration = pl.col("duration")
    too_long = (duration * unit > _LONG_SECONDS).sum() > max(_LONG_SHARE * len(cells), 1)
    too_fast = (pl.col("packets") > 100 + _MOST_PACKETS_PER_SECOND * duration * unit).any()
    # The tools that count in microseconds count whole ones.
    too_fine = ((duration - duration.round()).abs() > 1e-3).any() & pl.lit(unit < UNITS["ms"])
    return not cells.select(too_long | too_fast | too_fine).item()
