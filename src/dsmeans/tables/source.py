"""What every format offers: a sample, and its rows a part at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from dsmeans.tables.infer.numbers import Marks

# Columns are chosen from the same number of rows in every format, so that the formats agree.
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Part:
    """Consecutive rows of one file. Either frame may have no columns."""

    numbers: pl.DataFrame
    """Floats; null where a cell is no number."""
    raw: pl.DataFrame
    """Cells as the file holds them."""
    places: np.ndarray
    """Each row's line or row number in its file, counted from 1."""
    blank: np.ndarray
    """Rows of a text file or a sheet in which every cell is empty."""
    broken: np.ndarray
    """Rows that cannot be split into the table's columns. Their numbers are null."""

    @classmethod
    def intact(cls, numbers: pl.DataFrame, raw: pl.DataFrame, places: np.ndarray) -> "Part":
        none = np.zeros(len(places), dtype=bool)
        return cls(numbers, raw, places, none, none)

    def __len__(self) -> int:
        return len(self.places)

    def filter(self, mask: np.ndarray) -> "Part":
        if mask.all():
            return self
        numbers, raw = (f.filter(mask) if f.width else f for f in (self.numbers, self.raw))
        return Part(numbers, raw, self.places[mask], self.blank[mask], self.broken[mask])


class Source(Protocol):
    """One file."""

    @property
    def sample(self) -> pl.DataFrame:
        """The first rows, raw."""

    @property
    def marks(self) -> Marks: ...

    @property
    def named(self) -> bool:
        """Whether the file names its columns."""

    @property
    def open_ended(self) -> bool:
        """Whether later rows may bring columns that the sample lacks, and `parts` takes those."""

    @property
    def unit(self) -> str:
        """What `Part.places` counts: "line" or "row"."""

    def parts(self, numbers: Sequence[str], raw: Sequence[str]) -> Iterator[Part]:
        """Read these columns as numbers and those as they are. Names are the sample's."""
