"""Times as a program passes them: a column of a frame, or values of any usual type."""

from datetime import date
from typing import Any

import numpy as np

from dsmeans.errors import InputError
from dsmeans.tables.frames import frame_names, is_frame

# A time with no zone is taken for UTC, and the local time is at most 14 hours ahead of that.
FUTURE_SECONDS = 86_400


def without_time(data: Any, time: Any) -> tuple[Any, Any]:
    """The rows and their times, apart. `time` may be a column of the frame, or its name."""
    name = time if isinstance(time, str) else getattr(time, "name", None)
    if not (is_frame(data) and isinstance(name, str) and name in frame_names(data)):
        return data, time
    others = data[[column for column in data.columns if column != name]]
    return others, data[name] if isinstance(time, str) else time


def given_times(time: Any, n_rows: int) -> np.ndarray:
    """(n,) Unix seconds, from one time for each row or one for all."""
    if hasattr(getattr(time, "dt", None), "tz_convert") and time.dt.tz is not None:
        time = time.dt.tz_convert(None)  # Or pandas would make an object of each.
    values = np.asarray(time)
    if values.shape not in ((), (n_rows,)):
        raise InputError(f"time must be one time, or one for each of {n_rows:,} rows")
    values = values.ravel()
    seconds = _seconds(values) if len(values) else np.empty(0)
    if len(bad := np.flatnonzero(~np.isfinite(seconds))):
        raise InputError(
            f"the time of row {bad[0]} is {str(values[bad[0]])[:40]!r}, and not a datetime,"
            " a date with its year first, or Unix time"
        )
    return np.broadcast_to(seconds, n_rows)


def _seconds(values: np.ndarray) -> np.ndarray:
    import polars as pl

    from dsmeans.tables.times import row_times

    if values.dtype.kind == "M":
        return (values.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype.kind in "iuf":
        return row_times(pl.Series(values))
    try:
        return row_times(pl.Series([_as_text(value) for value in values.tolist()]))
    except InputError:
        raise InputError(
            f"the time {str(values[0])[:40]!r} may have its day or its month first; pass datetimes"
        ) from None


def _as_text(value: Any) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)
