"""A table's rows in epochs by their own time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from dsmeans.durations import cut_window, spelled, to_duration
from dsmeans.errors import InputError
from dsmeans.words import counted

# Each epoch costs a pool. A window gets about so many, and fewer if they would lack rows.
_WINDOW_EPOCHS, _EPOCH_ROWS = 6, 200
# Epochs further back than this before the last window could change only the ids.
_EARLIER_EPOCHS = 100
_MOST_WINDOW_EPOCHS = 10_000


@dataclass(frozen=True)
class Timeline:
    start: float  # of epoch 0, in Unix seconds
    epoch_seconds: float
    window: int
    # For each epoch, the positions of its rows.
    spans: list[np.ndarray]
    n_too_old: int  # for the last window
    n_from_future: int

    def time_of(self, epoch: int) -> str:
        return _written(self.start + epoch * self.epoch_seconds)

    def describe(self) -> str:
        n_epochs = len(self.spans)
        return (
            f"{counted(n_epochs, 'epoch')} of {spelled(self.epoch_seconds)}; the last window is"
            f" from {self.time_of(max(0, n_epochs - self.window))} to {self.time_of(n_epochs)}."
            f" Not in it: {counted(self.n_too_old, 'older row')},"
            f" and {self.n_from_future:,} from the future"
        )


def lay_out(
    rows: np.ndarray,
    times: np.ndarray,
    latest: float,
    window: int | str | timedelta | None,
    n_epochs: int,
    epoch_seconds: float | None,
) -> Timeline:
    """Epochs that do not depend on the order of the rows. Those after `latest` are in none.

    With `epoch_seconds` they begin when a node's would, and otherwise the last ends with the newest
    row. If neither that nor the window gives their length, there are `n_epochs`.
    """
    order = np.lexsort((np.nansum(rows, axis=1), times))
    order = order[times[order] <= latest]
    if not len(order):
        raise InputError(f"all rows are from the future: the first is of {_written(times.min())}")
    dated = times[order]
    span, seconds = float(dated[-1] - dated[0]), epoch_seconds
    if seconds is not None and not 0 < seconds < np.inf:
        raise InputError(f"epoch_seconds must be above 0, not {seconds}")
    if isinstance(window, str | timedelta):
        length = to_duration(window)
        seconds, window = cut_window(length, seconds, fewest=_WINDOW_EPOCHS)
        affordable = max(1, int(len(dated) * length / max(span, length) / _EPOCH_ROWS))
        if epoch_seconds is None and affordable < window:
            seconds, window = length / affordable, affordable
    if seconds is None:
        seconds = (span or 1.0) / n_epochs
        age = np.minimum((dated[-1] - dated) // seconds, n_epochs - 1)
    elif epoch_seconds is None:
        age = (dated[-1] - dated) // seconds
    else:
        age = dated[-1] // seconds - dated // seconds
    end = dated[-1] if epoch_seconds is None else (dated[-1] // seconds + 1) * seconds
    window = window or int(age[0]) + 1
    if window > _MOST_WINDOW_EPOCHS:
        raise InputError(
            f"the window would have {window:,} epochs of {spelled(seconds)}, over"
            f" {_MOST_WINDOW_EPOCHS:,}; the rows begin at {_written(dated[0])}"
        )
    is_run = age < window + _EARLIER_EPOCHS
    epochs = (age[is_run][0] - age[is_run]).astype(np.int64)
    spans = np.split(order[is_run], np.bincount(epochs).cumsum()[:-1])
    counts = int(np.count_nonzero(age >= window)), len(times) - len(order)
    return Timeline(float(end - len(spans) * seconds), seconds, window, spans, *counts)


def _written(seconds: float) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=round(seconds))
    return moment.isoformat().replace("+00:00", "Z")
