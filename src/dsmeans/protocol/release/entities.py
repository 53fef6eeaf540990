"""Which entities stand behind each waiting cell, as far as the floor needs to know."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


def hash_entities(names: Sequence[str] | np.ndarray) -> np.ndarray:
    """64 bits for each name. A collision can only count too few entities, which is safe."""
    texts = [str(name) for name in (names.tolist() if isinstance(names, np.ndarray) else names)]
    hashes = {
        text: hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
        for text in set(texts)
    }
    return np.frombuffer(b"".join(map(hashes.__getitem__, texts)), "<i8")


@dataclass(frozen=True)
class Entities:
    """Distinct pairs of a cell's index and an entity's hash. They never leave the site."""

    cell: np.ndarray
    entity: np.ndarray

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty(0, np.int64))

    def count(self, labels: np.ndarray, floor: int) -> np.ndarray:
        """The distinct entities of the cells with each label, counted up to the floor."""
        return np.bincount(self.merge(labels, floor).cell, minlength=labels.max() + 1)

    def followed_by(self, other: "Entities", n_cells: int) -> "Entities":
        """The pairs of both, where the cells of `other` come after these `n_cells`."""
        cell = np.concatenate([self.cell, other.cell + n_cells])
        return Entities(cell, np.concatenate([self.entity, other.entity]))

    def take(self, mask: np.ndarray) -> "Entities":
        kept = mask[self.cell]
        return Entities((np.cumsum(mask) - 1)[self.cell[kept]], self.entity[kept])

    def merge(self, labels: np.ndarray, floor: int) -> "Entities":
        """The pairs of merged cells.

        Only `floor` entities are kept for a cell. That bounds memory and loses nothing: any union
        with a cell that has so many reaches the floor anyway.
        """
        cell = labels[self.cell].astype(np.int64)
        order = np.lexsort((self.entity, cell))
        cell, entity = cell[order], self.entity[order]
        first = np.ones(len(cell), dtype=bool)
        first[1:] = (cell[1:] != cell[:-1]) | (entity[1:] != entity[:-1])
        cell, entity = cell[first], entity[first]
        kept = np.arange(len(cell)) - np.searchsorted(cell, cell) < floor
        return Entities(cell[kept], entity[kept])
