"""Giving a stream rows that may have a time."""

import time
import warnings
from typing import Any

from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.stream import Stream
from dsmeans.errors import UntimelyRowsWarning
from dsmeans.tables.given_times import FUTURE_SECONDS, given_times


def add_in_time(stream: Stream, rows: Rows, weights: Any, times: Any) -> None:
    """A warning's text has no count, so that Python shows it once and not for every batch."""
    if times is None:
        stream.add(rows, weights)
        return
    n_too_old, n_from_future = stream.n_too_old, stream.n_from_future
    stream.add(rows, weights, given_times(times, len(rows)), time.time() + FUTURE_SECONDS)
    if stream.n_too_old > n_too_old:
        message = "rows older than the window were left out; rows_too_old_ counts them"
        warnings.warn(message, UntimelyRowsWarning, stacklevel=4)
    if stream.n_from_future > n_from_future:
        message = "rows from the future were left out; rows_from_future_ counts them"
        warnings.warn(message, UntimelyRowsWarning, stacklevel=4)
