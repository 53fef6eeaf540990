"""Pieces that a site has not released, each with the epoch in which its rows arrived."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.gaps import completed
from dsmeans.clustering.partition import partition
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.wire.cells import dump_cells, load_cells

# Where pieces cannot merge, as each is of one entity, a site keeps this many times as many.
ENTITIES_PER_PIECE = 8


class WaitingRecord(msgspec.Struct, array_like=True):
    cells: bytes
    # Little-endian int64 arrays. With `entity_cell`, a cell has several entities, as in 0.1.
    arrival: bytes
    entity_cell: bytes
    entity: bytes


@dataclass(frozen=True)
class Waiting:
    pieces: Pieces
    arrival: np.ndarray

    @classmethod
    def of(cls, cells: Cells, epoch: int, entities: np.ndarray | None = None) -> Self:
        return cls(Pieces(cells, entities), np.full(len(cells), epoch, dtype=np.int64))

    @classmethod
    def restore(cls, record: WaitingRecord, by_entity: bool) -> Self:
        arrival, cell, entity = (
            np.frombuffer(data, "<i8")
            for data in (record.arrival, record.entity_cell, record.entity)
        )
        cells = load_cells(record.cells)
        if len(cell):
            share, rest = np.divmod(cells.count[cell], np.bincount(cell)[cell])
            count = share + (_rank_within(cell) < rest)
            cells, arrival = Cells(count, cells.mean[cell], cells.variance[cell]), arrival[cell]
        return cls(Pieces(cells, entity if by_entity else None), arrival)

    def record(self) -> WaitingRecord:
        entities = self.pieces.entities
        entity = b"" if entities is None else entities.astype("<i8").tobytes()
        return WaitingRecord(
            dump_cells(self.cells), self.arrival.astype("<i8").tobytes(), b"", entity
        )

    @property
    def cells(self) -> Cells:
        return self.pieces.cells

    def __len__(self) -> int:
        return len(self.pieces)

    def __add__(self, other: "Waiting") -> "Waiting":
        if not len(self) or not len(other):
            return self if len(self) else other
        pieces = Pieces.concatenate([self.pieces, other.pieces])
        return Waiting(pieces, np.concatenate([self.arrival, other.arrival]))

    def take(self, mask: np.ndarray) -> "Waiting":
        return self if mask.all() else Waiting(self.pieces.take(mask), self.arrival[mask])

    def limit(self, max_cells: int) -> int:
        """How many pieces `shrunk` may leave."""
        return max_cells * (1 if self.pieces.entities is None else ENTITIES_PER_PIECE)

    def shrunk(self, max_cells: int, scale: Scale) -> "Waiting":
        """The same rows in fewer pieces, each as old as its oldest rows."""
        if len(self) <= self.limit(max_cells):
            return self
        labels = partition(completed(self.cells), max_cells, scale)
        if self.pieces.entities is None:
            pieces = Pieces(self.cells.merge(labels))
        else:
            pieces, labels = _thinned(self.pieces, labels, self.limit(max_cells))
        arrival = np.full(len(pieces), np.iinfo(np.int64).max)
        np.minimum.at(arrival, labels, self.arrival)
        return Waiting(pieces, arrival)


def _thinned(pieces: Pieces, regions: np.ndarray, limit: int) -> tuple[Pieces, np.ndarray]:
    """Some of the pieces, and for each piece the one of those that now stands for its rows.

    An entity counts as one row in a cell anyway, so one of its rows does for a small region. If
    that leaves too many, the most crowded regions keep only their first entities.
    """
    pair = pieces.pairs(regions)
    first = np.sort(np.unique(pair, return_index=True)[1])
    rank = _rank_within(regions[first])
    quota = np.searchsorted(np.cumsum(np.bincount(rank)), limit, side="right")
    kept = first[rank < quota]
    of_region, of_pair = np.zeros(regions.max() + 1, np.int64), np.full(len(first), -1)
    of_region[regions[kept]] = of_pair[pair[kept]] = np.arange(len(kept))
    labels = np.where(of_pair[pair] < 0, of_region[regions], of_pair[pair])
    some = pieces.take(kept)
    cells = Cells(np.bincount(labels, pieces.cells.count), some.cells.mean, some.cells.variance)
    return Pieces(cells, some.entities), labels


def _rank_within(labels: np.ndarray) -> np.ndarray:
    """For each label, how often it has occurred before."""
    order, rank = np.argsort(labels, kind="stable"), np.empty(len(labels), np.int64)
    rank[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return rank
