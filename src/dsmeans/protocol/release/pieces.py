"""A site's rows, as it holds them until they are summed."""

from dataclasses import dataclass

import numpy as np

from dsmeans.clustering.cells import Cells


@dataclass(frozen=True)
class Pieces:
    """Small cells that never leave the site. Where it has few rows, each is one row."""

    cells: Cells
    # (m,) the hash of each piece's one entity. None where the floor counts rows.
    entities: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def weights(self, labels: np.ndarray | None = None) -> np.ndarray:
        """What each piece counts for. An entity's pieces of one label add up to one row."""
        count = self.cells.count
        if self.entities is None:
            return count
        pair = self.pairs(np.zeros(len(self), np.int64) if labels is None else labels)
        return count / np.bincount(pair, count)[pair]

    def pairs(self, labels: np.ndarray) -> np.ndarray:
        """A number from 0 up for each distinct pair of a label and an entity, in order of label."""
        assert self.entities is not None
        entity = np.unique(self.entities, return_inverse=True)[1]
        return np.unique(labels.astype(np.int64) * len(self) + entity, return_inverse=True)[1]
