"""A site's rows, as it holds them until they are summed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dsmeans.clustering.cells import Cells

# Rows may come in this many kinds, each of which gets cells of its own.
MAX_STRATA = 16


@dataclass(frozen=True)
class Pieces:
    """Small cells that never leave the site. Where it has few rows, each is one row."""

    cells: Cells
    # (m,) the hash of each piece's one entity. None where the floor counts rows.
    entities: np.ndarray | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Pieces"]) -> "Pieces":
        entities = [part.entities for part in parts if part.entities is not None]
        cells = Cells.concatenate(part.cells for part in parts)
        return cls(cells, np.concatenate(entities) if entities else None)

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, chosen: np.ndarray) -> "Pieces":
        entities = None if self.entities is None else self.entities[chosen]
        return Pieces(self.cells.take(chosen), entities)

    def weights(self, labels: np.ndarray | None = None) -> np.ndarray:
        """What each piece counts for. An entity's pieces of one label add up to one row."""
        count = self.cells.count
        if self.entities is None:
            return count
        pair = self.pairs(np.zeros(len(self), np.int64) if labels is None else labels)
        return count / np.bincount(pair, count)[pair]

    def counts(self, labels: np.ndarray, n_labels: int = 0) -> np.ndarray:
        """For each label, its rows or its distinct entities."""
        return np.rint(np.bincount(labels, self.weights(labels), n_labels))

    def pairs(self, labels: np.ndarray) -> np.ndarray:
        """A number from 0 up for each distinct pair of a label and an entity."""
        assert self.entities is not None
        entity = np.unique(self.entities, return_inverse=True)[1]
        return np.unique(labels.astype(np.int64) * len(self) + entity, return_inverse=True)[1]
