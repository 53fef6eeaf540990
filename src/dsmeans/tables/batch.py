"""Rows ready to cluster, and the count of those that were not."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dsmeans.clustering.categories import encode, has_levels
from dsmeans.clustering.columns import MAX_VALUE, Column, names_of
from dsmeans.tables.source import Part
from dsmeans.words import counted

# Enough to find the fault by; more would not be read.
PLACES_SHOWN = 5


class Wanted:
    """The columns to read. A plain name is a column of numbers."""

    def __init__(self, columns: Iterable[Column | str]) -> None:
        self.columns = tuple(Column(c) if isinstance(c, str) else c for c in columns)
        self.names = names_of(self.columns)
        self.numbers = [column.name for column in self.columns if column.level is None]
        self.categories = names_of([column for column in self.columns if column.level is not None])

    def rows(self, part: Part, categories: Sequence[pl.Series]) -> np.ndarray:
        """From a part with the `numbers` in their order, and the `categories` in theirs."""
        if not has_levels(self.columns):
            return part.numbers.to_numpy(writable=True)
        series = zip([*self.numbers, *self.categories], [*part.numbers, *categories], strict=True)
        rows = encode(dict(series), self.columns)[:]
        rows[part.broken] = np.nan
        return rows

    def count(self, is_gap: np.ndarray) -> Counter[str]:
        """The gaps in each of the table's columns."""
        counts = np.count_nonzero(is_gap, axis=0).tolist()
        return +Counter({column.name: n for column, n in zip(self.columns, counts, strict=True)})


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray
    """The usable rows, (n, d), untransformed, with NaN for a gap."""
    usable: np.ndarray
    """For each input row, whether it is among `rows`."""
    kept: pl.DataFrame
    """The other columns that were asked for, for each input row."""
    n_skipped: int
    """Input rows with no usable cell. Blank rows and totals are neither usable nor skipped."""

    @property
    def entities(self) -> pl.Series:
        """The first kept column as text, lined up with `rows`."""
        return self.kept.to_series().filter(self.usable).cast(pl.String)

    @classmethod
    def concatenate(cls, batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        return cls(
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.usable for batch in batches]),
            pl.concat([batch.kept for batch in batches], how="vertical_relaxed"),
            sum(batch.n_skipped for batch in batches),
        )


@dataclass
class Tally:
    """What became of the rows read so far."""

    rows: int = 0
    skipped: int = 0
    totals: int = 0
    places: list[str] = field(default_factory=list)
    """Where the first few skipped rows are, such as "line 7"."""
    blame: Counter[str] = field(default_factory=Counter)
    """For each column, how many of its cells in skipped rows were no value."""
    gapped: int = 0
    """Rows that were taken although they lack some values."""
    gaps: Counter[str] = field(default_factory=Counter)
    """For each column, how many of those rows lack it."""
    broken: int = 0
    """Skipped rows that had too many cells, or were not JSON."""
    nameless: Counter[str] = field(default_factory=Counter)
    """For the entity column, how many of its cells were empty."""
    undated: str = ""
    """On the rows that had no time."""

    def admit(
        self,
        part: Part,
        wanted: Wanted,
        categories: Sequence[pl.Series],
        place: str,
        *,
        take_gaps: bool = True,
    ) -> Batch:
        """Count a part's rows, and make a batch of those with a value in any cell, or in all."""
        rows = wanted.rows(part, categories)
        usable = ~part.blank
        n_skipped = 0
        # NaN fails this test too. Values near the largest float stand for "missing" in some tools.
        if rows.size and not -MAX_VALUE <= float(rows.min()) <= float(rows.max()) <= MAX_VALUE:
            is_gap = ~(np.abs(rows) <= np.float64(MAX_VALUE))
            np.copyto(rows, np.nan, where=is_gap)
            skipped = usable & (is_gap.all(axis=1) if take_gaps else is_gap.any(axis=1))
            usable, n_skipped = usable & ~skipped, int(skipped.sum())
            self._count_skipped(part, skipped, place)
            self.blame += wanted.count(is_gap[skipped & ~part.broken])
            self.gaps += wanted.count(is_gap[usable])
            self.gapped += int((usable & is_gap.any(axis=1)).sum())
        rows = rows if usable.all() else rows[usable]
        self.rows += len(rows)
        return Batch(rows, usable, part.raw, n_skipped)

    def _count_skipped(self, part: Part, skipped: np.ndarray, place: str) -> None:
        self.skipped += int(skipped.sum())
        self.broken += int((skipped & part.broken).sum())
        first = part.places[skipped][: PLACES_SHOWN - len(self.places)]
        self.places += [place.replace("{}", str(number), 1) for number in first]

    def describe_gaps(self) -> str:
        return f"{counted(self.gapped, 'row')} with gaps, in {_worst(self.gaps)}"

    def count_undated(self, column: str, n_rows: int, example: object) -> None:
        """Skip rows that were admitted."""
        self.rows, self.skipped = self.rows - n_rows, self.skipped + n_rows
        self.undated = f"no time in {column!r} ({n_rows:,}, such as {str(example or '')[:40]!r})"

    def describe(self) -> str:
        """One line on the skipped rows: how many, where, and which columns are to blame."""
        causes = [f"no number in {_worst(self.blame)}"] if self.blame else []
        causes += [f"no entity in {name!r} ({n:,})" for name, n in self.nameless.items()]
        if misfits := self.broken - self.nameless.total():
            causes.append(f"{misfits:,} that do not fit the table's columns")
        causes += filter(None, [self.undated])
        more = ", ..." if self.skipped > len(self.places) else ""
        places = f" ({', '.join(self.places)}{more})" if self.places else ""
        return f"{self.skipped:,} of {self.rows + self.skipped:,} rows{places}: {'; '.join(causes)}"


def _worst(counts: Counter[str]) -> str:
    worst = [f"{name!r} ({count:,})" for name, count in counts.most_common(PLACES_SHOWN)]
    if len(counts) > len(worst):
        worst.append(f"{len(counts) - len(worst):,} more columns")
    return ", ".join(worst)
