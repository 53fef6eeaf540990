"""Cells that a site has not released, each with the epoch in which its rows arrived."""

from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.release.entities import Entities
from dsmeans.protocol.wire.cells import dump_cells, load_cells


class WaitingRecord(msgspec.Struct, array_like=True):
    cells: bytes
    # Little-endian int64 arrays.
    arrival: bytes
    entity_cell: bytes
    entity: bytes


@dataclass(frozen=True)
class Waiting:
    cells: Cells
    arrival: np.ndarray
    # None where the floor counts rows.
    entities: Entities | None

    @classmethod
    def of(cls, cells: Cells, epoch: int, entities: Entities | None = None) -> Self:
        return cls(cells, np.full(len(cells), epoch, dtype=np.int64), entities)

    @classmethod
    def restore(cls, record: WaitingRecord, by_entity: bool) -> Self:
        arrival, cell, entity = (
            np.frombuffer(data, "<i8")
            for data in (record.arrival, record.entity_cell, record.entity)
        )
        return cls(load_cells(record.cells), arrival, Entities(cell, entity) if by_entity else None)

    def record(self) -> WaitingRecord:
        entities = self.entities or Entities.none()
        arrays = (self.arrival, entities.cell, entities.entity)
        return WaitingRecord(dump_cells(self.cells), *(a.astype("<i8").tobytes() for a in arrays))

    def __len__(self) -> int:
        return len(self.cells)

    def __add__(self, other: "Waiting") -> "Waiting":
        if not len(self) or not len(other):
            return self if len(self) else other
        entities = None
        if self.entities and other.entities:
            entities = self.entities.followed_by(other.entities, len(self))
        cells = Cells.concatenate([self.cells, other.cells])
        return Waiting(cells, np.concatenate([self.arrival, other.arrival]), entities)

    def take(self, mask: np.ndarray) -> "Waiting":
        if mask.all():
            return self
        entities = self.entities and self.entities.take(mask)
        return Waiting(self.cells.take(mask), self.arrival[mask], entities)

    def merge(self, labels: np.ndarray, floor: int) -> "Waiting":
        """One cell for each label. It is as old as its oldest rows."""
        cells = self.cells.merge(labels)
        arrival = np.full(len(cells), np.iinfo(np.int64).max)
        np.minimum.at(arrival, labels, self.arrival)
        return Waiting(cells, arrival, self.entities and self.entities.merge(labels, floor))

    def reaches(self, floor: int, labels: np.ndarray) -> np.ndarray:
        """For each label, whether its cells together hold `floor` rows, or entities."""
        if self.entities is None:
            return np.bincount(labels, self.cells.count) >= floor
        return self.entities.count(labels, floor) >= floor
