"""The rows that a site has taken in and not yet given to its protocol, and its ledger."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import has_gaps
from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.protocol.release.chunk import EntityChunk, RowChunk
from dsmeans.protocol.release.entities import NOBODY, hash_entities
from dsmeans.protocol.release.pieces import MAX_STRATA
from dsmeans.protocol.release.waiting import Waiting, WaitingRecord
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.wire.format import Format


class Ledger(NamedTuple):
    """Exact counts of rows, where received = released + waiting + expired."""

    received: int
    released: int
    waiting: int
    # Left the window before they could be released, or had no entity or no value.
    expired: int


class _Counters(msgspec.Struct, array_like=True):
    incarnation: int
    epoch: int
    # No epoch before this may be released, as it may have been already.
    next_release: int
    received: int = 0
    released: int = 0
    expired: int = 0
    # Whether the open chunk is of the epoch before `epoch`, for which nothing has been released.
    is_backlog: bool = False


_COUNTERS = Format("outbox record", _Counters, version=1)
# One for each stratum, down to stratum 0.
_CELLS = Format("record of waiting cells", list[WaitingRecord], version=1)
_COUNTERS_KEY, _OPEN_KEY, _CLOSED_KEY = _KEYS = ("outbox", "outbox/open", "outbox/closed")


class Intake:
    def __init__(self, setup: Setup, max_pieces: int, epoch: int, records: Mapping[str, bytes]):
        self._terms, self.max_pieces = setup.terms, max_pieces
        entities = np.empty(0, np.int64) if setup.terms.by_entity else None
        self._nothing = Waiting.of(Cells.empty(len(setup.terms.columns)), epoch, entities)
        self._counters = _Counters(setup.incarnation, epoch, next_release=epoch)
        self._counters.is_backlog = setup.backlog_seconds > 0
        if _COUNTERS_KEY in records:
            self._counters = _COUNTERS.decode(records[_COUNTERS_KEY])
        # Both are by stratum. Only `close` and `settle` change the rows of closed epochs.
        self.closed = self.decode(records.get(_CLOSED_KEY))
        self._chunks = {
            stratum: self._new_chunk(start, None)
            for stratum, start in self.decode(records.get(_OPEN_KEY)).items()
        }
        self._changed = set(_KEYS) - records.keys()

    @staticmethod
    def owns(key: str) -> bool:
        return key in _KEYS

    @property
    def epoch(self) -> int:
        return self._counters.epoch

    @property
    def chunk_epoch(self) -> int:
        """The epoch that the open chunk will be released for."""
        return self.epoch - self._counters.is_backlog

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
        strata: np.ndarray | None,
    ) -> None:
        """Take checked, transformed rows into the open chunk."""
        if self._terms.by_entity != (entities is not None):
            raise InputError("rows must name their entities if, and only if, the floor counts them")
        for name, values in (("entities", entities), ("strata", strata)):
            if values is not None and len(values) != len(rows):
                raise InputError(f"{len(rows)} rows came with {len(values)} {name}")
        if strata is not None and not np.isin(strata, range(MAX_STRATA)).all():
            raise InputError(f"a row's stratum is a whole number from 0 to {MAX_STRATA - 1}")
        if not len(rows):
            return
        self._changed.update((_COUNTERS_KEY, _OPEN_KEY))
        self._counters.received += len(rows)
        hashes = None if entities is None else hash_entities(entities)
        is_void = np.isnan(rows).all(axis=1) if has_gaps(rows) else np.zeros(len(rows), bool)
        if hashes is not None:
            is_void |= hashes == NOBODY
        if is_void.any():
            self._counters.expired += int(is_void.sum())
            strata = np.where(is_void, -1, 0 if strata is None else strata)
        for stratum, chosen in _by_stratum(strata):
            if stratum not in self._chunks:
                self._chunks[stratum] = self._new_chunk(self._nothing, model)
            self._chunks[stratum].add(rows[chosen], None if hashes is None else hashes[chosen])

    def close(self, next_epoch: int) -> None:
        """Close the open chunk, and let go of the rows that have left the window."""
        for stratum, waiting in self._all().items():
            kept = waiting.take(waiting.arrival >= next_epoch - self._terms.window)
            self._counters.expired += round(waiting.cells.n_rows - kept.cells.n_rows)
            self.closed[stratum] = kept
        self._chunks = {}
        self._counters.next_release = min(self._counters.next_release, self.chunk_epoch)
        self._counters.epoch, self._counters.is_backlog = next_epoch, False
        self._changed.update(_KEYS)

    def take_due(self) -> list[int]:
        """Each closed epoch that had rows, and the last one in any case. Never one twice."""
        arrivals = {e for waiting in self.closed.values() for e in waiting.arrival.tolist()}
        epochs = sorted(e for e in arrivals | {self.epoch - 1} if e >= self._counters.next_release)
        self._counters.next_release = self.epoch
        self._changed.add(_COUNTERS_KEY)
        return epochs

    def settle(self, stratum: int, left: Waiting) -> None:
        """Keep only these of a stratum's closed rows. The caller will `count` the others."""
        self.closed[stratum] = left
        self._changed.add(_CLOSED_KEY)

    def count(self, *, released: int = 0, expired: int = 0) -> None:
        self._counters.released += released
        self._counters.expired += expired
        self._changed.add(_COUNTERS_KEY)

    def ledger(self) -> Ledger:
        c = self._counters
        return Ledger(c.received, c.released, c.received - c.released - c.expired, c.expired)

    def waiting_cells(self) -> Cells:
        return Cells.concatenate(w.cells for w in (self._nothing, *self._all().values()))

    def scale(self, model: Model | None) -> Scale | bool:
        """The scale to form pieces under: the last model's, or at the start a local one."""
        return self._terms.fit.scale if model is None else model.scale

    def take_changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed, set()
        return {key: self._record(key) for key in sorted(changed)}

    def encode(self, strata: Mapping[int, Waiting]) -> bytes:
        each = range(max(strata, default=-1), -1, -1)
        return _CELLS.encode([strata.get(stratum, self._nothing).record() for stratum in each])

    def decode(self, data: bytes | None) -> dict[int, Waiting]:
        records = [] if data is None else _CELLS.decode(data)[::-1]
        each = (Waiting.restore(record, self._terms.by_entity) for record in records)
        return {stratum: waiting for stratum, waiting in enumerate(each) if len(waiting)}

    def _new_chunk(self, start: Waiting, model: Model | None) -> RowChunk | EntityChunk:
        kind = EntityChunk if self._terms.by_entity else RowChunk
        return kind(start, self.chunk_epoch, self.max_pieces, self.scale(model))

    def _open(self) -> dict[int, Waiting]:
        return {stratum: chunk.waiting() for stratum, chunk in self._chunks.items()}

    def _all(self) -> dict[int, Waiting]:
        both = {s: self.closed.get(s, self._nothing) + new for s, new in self._open().items()}
        return self.closed | both

    def _record(self, key: str) -> bytes:
        if key == _COUNTERS_KEY:
            return _COUNTERS.encode(self._counters)
        return self.encode(self._open() if key == _OPEN_KEY else self.closed)


def _by_stratum(strata: np.ndarray | None) -> Iterator[tuple[int, np.ndarray | slice]]:
    if strata is None:
        yield 0, slice(None)
        return
    for stratum in np.unique(strata).tolist():
        if stratum >= 0:
            yield int(stratum), np.asarray(strata) == stratum
