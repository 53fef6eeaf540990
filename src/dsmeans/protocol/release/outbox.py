"""Closed epochs to a site's own cells, under `digest` and `paper`.

A row is in exactly one place: the open chunk, the waiting pieces, one released cell, or gone.
"""

from dataclasses import replace

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.gaps import filled, has_gaps
from dsmeans.clustering.model import Model
from dsmeans.protocol.events import Released
from dsmeans.protocol.release.chunk import scale_for
from dsmeans.protocol.release.intake import Intake
from dsmeans.protocol.release.own_cells import own_cells
from dsmeans.protocol.release.parts import WAIT, Limits, Outlook, releasable_parts
from dsmeans.protocol.release.waiting import Waiting
from dsmeans.protocol.setup import Setup

# Enough to outline a hundred clusters, and about 10 kB at 16 columns.
MAX_CELLS = 256
# Strata above 0 are the few. Together they get this share of the cells at most.
_STRATUM_SHARE = 0.25
# A refit merges the window into a few thousand cells, so more from all sites only cost traffic.
_WINDOW_CELLS = 8_192


class Outbox:
    def __init__(self, intake: Intake, setup: Setup, max_cells: int):
        self._intake, self._setup, self._max_cells = intake, setup, max_cells
        self._enough_cells = _WINDOW_CELLS // (len(setup.roster) * setup.terms.window)

    def release(self, epoch: int, model: Model | None) -> Released:
        """Take the releasable cells out of the rows that arrived up to `epoch`."""
        cells, strata = Cells.empty(len(self._setup.terms.columns)), []
        n_upper = len(self._intake.closed.keys() - {0})
        for stratum in sorted(self._intake.closed, reverse=True):
            room = (
                int(self._max_cells * _STRATUM_SHARE / n_upper)
                if stratum
                else self._max_cells - len(cells)
            )
            if self._setup.terms.by_time:  # Late rows are not the few.
                room = self._max_cells // len(self._intake.closed)
            more = self._cut(stratum, epoch, model, room)
            cells = Cells.concatenate([cells, more])
            strata += [stratum] * len(more)
        return Released(epoch, cells, np.array(strata, np.int64))

    def _cut(self, stratum: int, epoch: int, model: Model | None, max_cells: int) -> Cells:
        intake, floor = self._intake, self._setup.floor
        closed = intake.closed[stratum]
        ready = closed.take(closed.arrival <= epoch)
        cells = filled(ready.cells, *([model.prototypes] if model else []))
        # With no value in a column, the rows wait for a model, which tells what others have there.
        if not len(ready) or has_gaps(cells.mean):
            return Cells.empty(cells.n_columns)
        ready = replace(ready, pieces=replace(ready.pieces, cells=cells))
        scale = scale_for(ready.cells, intake.scale(model))
        limits = Limits(floor, max_cells, self._enough_cells)
        parts = releasable_parts(ready.pieces, limits, scale, model, self._outlook(ready, epoch))
        leaving = ready.pieces.take(parts != WAIT)
        # A few entities can bring many rows and never reach the floor.
        left = ready.take(parts == WAIT).shrunk(intake.max_pieces, scale)
        intake.settle(stratum, left + closed.take(closed.arrival > epoch))
        intake.count(released=round(leaving.cells.n_rows))
        return own_cells(leaving, parts[parts != WAIT], floor, scale, self._setup.entropy)

    def _outlook(self, ready: Waiting, epoch: int) -> Outlook:
        oldest, newest, terms = ready.arrival.min(), ready.arrival.max(), self._setup.terms
        can_wait = epoch != terms.last_epoch and oldest > self._intake.epoch - terms.window
        if can_wait and newest == epoch:
            return Outlook.MORE_ROWS
        return Outlook.NOTHING if oldest == newest else Outlook.LITTLE
