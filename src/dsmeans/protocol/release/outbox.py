"""Rows in, releasable cells out: the only way by which anything about a row leaves a site.

A row is in exactly one place: the open chunk, the waiting cells, one released cell, or gone.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.events import Released
from dsmeans.protocol.release.chunk import EntityChunk, RowChunk, scale_for, shrink
from dsmeans.protocol.release.entities import Entities, hash_entities
from dsmeans.protocol.release.parts import WAIT, Limits, Outlook, releasable_parts
from dsmeans.protocol.release.waiting import Waiting, WaitingRecord
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.wire.format import Format
from dsmeans.protocol.wire.rounding import round_cells

# Enough to outline a hundred clusters, and about 10 kB at 16 columns.
MAX_CELLS = 256
# A chunk keeps this many cells for each that it may release, so that borders can still be chosen.
_CHUNK_DETAIL = 4
# Marked rows are the few, and get this share of an epoch's cells at most.
_MARKED_SHARE = 0.25
# A refit merges the window into a few thousand cells, so more from all sites only cost traffic.
_WINDOW_CELLS = 8_192
_MARKS = (True, False)


class Ledger(NamedTuple):
    """Counts of rows, where received = released + waiting + expired."""

    received: int
    released: int
    waiting: int
    # Left the window before their group reached the floor, or were dropped when state was lost.
    expired: int


class _Counters(msgspec.Struct, array_like=True):
    incarnation: int
    epoch: int
    # No epoch before this may be released, as it may have been already.
    next_release: int
    received: int = 0
    released: int = 0
    expired: int = 0


_COUNTERS = Format("outbox record", _Counters, version=1)
_CELLS = Format("record of waiting cells", list[WaitingRecord], version=1)
_COUNTERS_KEY, _OPEN_KEY, _CLOSED_KEY = _KEYS = ("outbox", "outbox/open", "outbox/closed")


class Outbox:
    def __init__(self, setup: Setup, max_cells: int, epoch: int, records: Mapping[str, bytes]):
        self._terms, self._floor, self._max_cells = setup.terms, setup.floor, max_cells
        self._enough_cells = _WINDOW_CELLS // (len(setup.roster) * setup.terms.window)
        entities = Entities.none() if setup.terms.by_entity else None
        self._nothing = Waiting.of(Cells.empty(len(setup.terms.columns)), epoch, entities)
        self._counters = _Counters(setup.incarnation, epoch, next_release=epoch)
        if _COUNTERS_KEY in records:
            self._counters = _COUNTERS.decode(records[_COUNTERS_KEY])
        # Each of these has an entry for each mark. Chunks are made when their first row comes.
        self._closed = self._restore(records.get(_CLOSED_KEY))
        self._chunks = {
            mark: self._new_chunk(start, None)
            for mark, start in self._restore(records.get(_OPEN_KEY)).items()
            if len(start)
        }
        self._changed = set(_KEYS) - records.keys()

    @staticmethod
    def owns(key: str) -> bool:
        return key in _KEYS

    @property
    def epoch(self) -> int:
        return self._counters.epoch

    @property
    def incarnation(self) -> int:
        return self._counters.incarnation

    @property
    def due(self) -> bool:
        """Whether a closed epoch is still to be released."""
        return self._counters.next_release < self._counters.epoch

    def add(
        self,
        rows: np.ndarray,
        model: Model | None,
        entities: Sequence[str] | np.ndarray | None,
        marks: np.ndarray | None,
    ) -> None:
        """Take checked, transformed rows into the open chunk."""
        if self._terms.by_entity != (entities is not None):
            raise InputError("rows must name their entities if, and only if, the floor counts them")
        for name, values in (("entities", entities), ("marks", marks)):
            if values is not None and len(values) != len(rows):
                raise InputError(f"{len(rows)} rows came with {len(values)} {name}")
        hashes = None if entities is None else hash_entities(entities)
        for mark, chosen in _by_mark(marks) if len(rows) else ():
            if mark not in self._chunks:
                self._chunks[mark] = self._new_chunk(self._nothing, model)
            self._chunks[mark].add(rows[chosen], None if hashes is None else hashes[chosen])
            self._changed.update((_COUNTERS_KEY, _OPEN_KEY))
        self._counters.received += len(rows)

    def open(self, epoch: int) -> None:
        """Close the open chunk, and let go of the rows that have left the window."""
        for mark in _MARKS:
            waiting = self._closed[mark] + self._open(mark)
            kept = waiting.take(waiting.arrival >= epoch - self._terms.window)
            self._counters.expired += round(waiting.cells.n_rows - kept.cells.n_rows)
            self._closed[mark] = kept
        self._chunks = {}
        self._counters.epoch = epoch
        self._changed.update(_KEYS)

    def release(self, model: Model | None) -> list[Released]:
        """Release each closed epoch that had rows, and the last one in any case. Never twice."""
        arrivals = {e for waiting in self._closed.values() for e in waiting.arrival.tolist()}
        epochs = sorted(e for e in arrivals | {self.epoch - 1} if e >= self._counters.next_release)
        self._counters.next_release = self.epoch
        self._changed.update((_COUNTERS_KEY, _CLOSED_KEY))
        return [self._release(epoch, model) for epoch in epochs]

    def start_over(self, incarnation: int) -> int:
        """Drop all waiting rows, which an earlier life may have released. Tell how many."""
        dropped = self.ledger().waiting
        self._closed, self._chunks = self._restore(None), {}
        self._counters.expired += dropped
        self._counters.incarnation, self._counters.next_release = incarnation, self.epoch
        self._changed.update(_KEYS)
        return dropped

    def ledger(self) -> Ledger:
        c = self._counters
        return Ledger(c.received, c.released, c.received - c.released - c.expired, c.expired)

    def waiting_cells(self) -> Cells:
        return Cells.concatenate([(self._closed[m] + self._open(m)).cells for m in _MARKS])

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed, set()
        return {key: self._record(key) for key in sorted(changed)}

    def _release(self, epoch: int, model: Model | None) -> Released:
        marked = self._cut(True, epoch, model, int(self._max_cells * _MARKED_SHARE))
        plain = self._cut(False, epoch, model, self._max_cells - len(marked))
        cells = Cells.concatenate([marked, plain])
        self._counters.released += round(cells.n_rows)
        return Released(epoch, cells, np.arange(len(cells)) < len(marked))

    def _cut(self, mark: bool, epoch: int, model: Model | None, max_cells: int) -> Cells:
        """Take the releasable cells out of the rows that arrived up to `epoch`."""
        closed = self._closed[mark]
        ready = closed.take(closed.arrival <= epoch)
        if not len(ready):
            return ready.cells
        scale = scale_for(ready.cells, self._scale(model))
        outlook = self._outlook(ready, epoch)
        limits = Limits(self._floor, max_cells, self._enough_cells)
        parts = releasable_parts(ready, limits, scale, model, outlook)
        leaving = parts != WAIT
        left = self._bounded(ready.take(~leaving), scale)
        self._closed[mark] = left + closed.take(closed.arrival > epoch)
        cells = ready.cells.merge(parts)
        octaves = np.rint(np.log2(np.where(cells.variance > 0, cells.variance, 1)))
        cells = round_cells(Cells(cells.count, cells.mean, (cells.variance > 0) * 2**octaves))
        # Any other order could tell when rows arrived, or where withheld ones lie.
        return cells.take(np.lexsort(cells.mean.T[::-1]))

    def _outlook(self, ready: Waiting, epoch: int) -> Outlook:
        oldest, newest = ready.arrival.min(), ready.arrival.max()
        can_wait = epoch != self._terms.last_epoch and oldest > self.epoch - self._terms.window
        if can_wait and newest == epoch:
            return Outlook.MORE_ROWS
        return Outlook.NOTHING if oldest == newest else Outlook.LITTLE

    def _scale(self, model: Model | None) -> Scale | bool:
        """The scale to form cells under: the last model's, or at the start a local one."""
        return self._terms.fit.scale if model is None else model.scale

    def _bounded(self, waiting: Waiting, scale: Scale) -> Waiting:
        """Cap the cells that wait: a few entities can bring many rows and never reach the floor."""
        limit = _CHUNK_DETAIL * self._max_cells
        return waiting if len(waiting) <= limit else shrink(waiting, limit, scale, self._floor)

    def _new_chunk(self, start: Waiting, model: Model | None) -> RowChunk | EntityChunk:
        max_cells, scale = _CHUNK_DETAIL * self._max_cells, self._scale(model)
        if self._terms.by_entity:
            return EntityChunk(start, self.epoch, max_cells, scale, self._floor)
        return RowChunk(start, self.epoch, max_cells, scale)

    def _open(self, mark: bool) -> Waiting:
        return self._chunks[mark].waiting() if mark in self._chunks else self._nothing

    def _record(self, key: str) -> bytes:
        if key == _COUNTERS_KEY:
            return _COUNTERS.encode(self._counters)
        waiting = self._open if key == _OPEN_KEY else self._closed.__getitem__
        return _CELLS.encode([waiting(mark).record() for mark in _MARKS])

    def _restore(self, data: bytes | None) -> dict[bool, Waiting]:
        if data is None:
            return dict.fromkeys(_MARKS, self._nothing)
        restored = (Waiting.restore(r, self._terms.by_entity) for r in _CELLS.decode(data))
        return dict(zip(_MARKS, restored, strict=True))


def _by_mark(marks: np.ndarray | None) -> Iterator[tuple[bool, np.ndarray | slice]]:
    if marks is None:
        yield False, slice(None)
        return
    for mark in _MARKS:
        chosen = np.asarray(marks, dtype=bool) == mark
        if chosen.any():
            yield mark, chosen
