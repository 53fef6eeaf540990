"""One site's stream: a window over its rows, and a model with lasting ids."""

from collections import deque
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import (
    Column,
    as_table,
    as_weights,
    check_values,
    has_logs,
    is_ready,
    transform,
)
from dsmeans.clustering.from_cells import FitOptions, fit_cells
from dsmeans.clustering.lazy_rows import Rows
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.events import Event
from dsmeans.clustering.quiet import Evidence, renew
from dsmeans.clustering.summary.summarizer import Summarizer
from dsmeans.clustering.windows import ChunkWindow, TimeWindow
from dsmeans.durations import to_duration

# Of the events that no one has looked at, the latest are held.
_MOST_EVENTS = 100_000


class Stream:
    """Absorbs rows, and fits a model only when one is read.

    A `window` is a number of chunks of `chunk_size` rows, or a duration. Ids are relative to the
    last model that was read, and so are the clusters that a quiet spell keeps.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        options: FitOptions = FitOptions(),  # noqa: B008 (frozen)
        *,
        window: int | str | timedelta | None = None,
        chunk_size: int = 10_000,
    ) -> None:
        self.columns, self.options = tuple(columns), options
        d = len(columns)
        new_summary = partial(Summarizer, d, max_cells=options.max_cells(d), scale=options.scale)
        self._window = (
            TimeWindow(new_summary, to_duration(window))
            if isinstance(window, str | timedelta)
            else ChunkWindow(new_summary, window, chunk_size)
        )
        self._logged = has_logs(columns)
        self._model: Model | None = None
        self._n_new_rows = 0.0
        self._newest_time: float | None = None
        self._unseen_events: deque[Event] = deque(maxlen=_MOST_EVENTS)
        # None once there is a newer model than the one whose events were last looked at.
        self._seen_events: tuple[Event, ...] | None = None
        self.n_too_old = self.n_from_future = 0
        # As of the last model that was read: by id, and the time of the newest rows that it fitted.
        self.evidence: dict[int, Evidence] = {}
        self.model_time: float | None = None

    @property
    def n_rows(self) -> float:
        """The rows in the window."""
        return self._window.n_rows

    def add(
        self,
        rows: Rows,
        weights: np.ndarray | None = None,
        times: np.ndarray | None = None,
        latest: float = np.inf,
    ) -> None:
        """Absorb (n, d) raw rows. If any is bad, none is absorbed.

        `times` are Unix seconds. Rows after `latest`, or older than the window, are only counted.
        """
        rows = as_table(rows, len(self.columns))
        weights = as_weights(weights, len(rows))
        check_values(rows, self.columns)
        n_given = len(rows)
        if times is not None and not (is_past := times <= latest).all():
            rows, times = rows[:][is_past], times[is_past]
            weights = None if weights is None else weights[is_past]
        n_too_old = self._window.add(transform(rows, self.columns), weights, times)
        self.n_too_old += n_too_old
        self.n_from_future += n_given - len(rows)
        if n_taken := len(rows) - n_too_old:
            self._n_new_rows += n_taken * (1.0 if weights is None else float(weights.mean()))
            if times is not None:
                self._newest_time = max(float(times.max()), self._newest_time or -np.inf)

    def add_few(self, rows: Any) -> bool:
        """`add` with little overhead, if the rows are a few and plainly good. Returns whether."""
        if not (is_ready(rows) and len(rows) and rows.shape[1] == len(self.columns)):
            return False
        if not self._window.add_few(transform(rows, self.columns) if self._logged else rows):
            return False
        self._n_new_rows += len(rows)
        return True

    def resume(self, cells: Cells, model: Model) -> None:
        """Go on from a finished fit."""
        self._window.resume(cells)
        self._model = model

    def succeed(self, earlier: "Stream", model: Model) -> None:
        """Go on from a stream of the same rows in other columns, whose last model was `model`."""
        self._model, self._unseen_events = model, earlier._unseen_events

    @property
    def last_model(self) -> Model | None:
        """The one that was read last."""
        return self._model

    def cells(self) -> Cells:
        """The rows in the window."""
        return self._window.cells()

    def model(self) -> Model:
        if self._model is None:
            self._model = fit_cells(self.cells(), self.options, columns=self.columns)
            self.model_time = self._newest_time
        elif self._n_new_rows:
            # Rows that came and left again between two readings show nothing.
            n_new_rows = min(self._n_new_rows, self.n_rows)
            renewal = renew(self._model, self.evidence, self.cells(), n_new_rows, self.options)
            self._model, self.evidence = renewal
            self.model_time = self._newest_time if renewal.is_fresh else self.model_time
            self._unseen_events += self._model.events
            self._seen_events = None
        self._n_new_rows = 0.0
        return self._model

    def events(self) -> tuple[Event, ...]:
        """What has happened since the last look, in order. The same again until more rows come."""
        self.model()
        if self._seen_events is None:
            self._seen_events = tuple(self._unseen_events)
            self._unseen_events.clear()
        return self._seen_events
