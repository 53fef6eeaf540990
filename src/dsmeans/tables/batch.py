"""Rows ready to cluster, and the count of those that were not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dsmeans.clustering.columns import MAX_VALUE
from dsmeans.tables.source import Part

# Enough to find the fault by; more would not be read.
PLACES_SHOWN = 5


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray
    """The usable rows, (n, d), finite and untransformed."""
    usable: np.ndarray
    """For each input row, whether it is among `rows`."""
    kept: pl.DataFrame
    """The other columns that were asked for, for each input row."""
    n_skipped: int
    """Input rows with a bad cell. Blank rows and totals are neither usable nor skipped."""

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
    """For each column, how many of its cells were no finite number."""
    broken: int = 0
    """Skipped rows that had too many cells, or were not JSON."""
    nameless: Counter[str] = field(default_factory=Counter)
    """For the entity column, how many of its cells were empty."""
    undated: str = ""
    """On the rows that had no time."""

    def admit(self, part: Part, place: str = "line {}") -> Batch:
        """Count a part's rows, and make a batch of those with a finite number in every cell."""
        rows = part.numbers.to_numpy(writable=True)
        usable = ~part.blank
        n_skipped = 0
        # NaN fails this test too. Values near the largest float stand for "missing" in some tools.
        if rows.size and not -MAX_VALUE <= float(rows.min()) <= float(rows.max()) <= MAX_VALUE:
            finite = np.abs(rows) <= np.float64(MAX_VALUE)
            skipped = usable & ~finite.all(axis=1)
            self._count_skipped(part, skipped, finite, place)
            usable, n_skipped = usable & ~skipped, int(skipped.sum())
        rows = rows if usable.all() else rows[usable]
        self.rows += len(rows)
        return Batch(rows, usable, part.raw, n_skipped)

    def _count_skipped(
        self, part: Part, skipped: np.ndarray, finite: np.ndarray, place: str
    ) -> None:
        self.skipped += int(skipped.sum())
        self.broken += int((skipped & part.broken).sum())
        first = part.places[skipped][: PLACES_SHOWN - len(self.places)]
        self.places += [place.replace("{}", str(number), 1) for number in first]
        bad_cells = (~finite[skipped & ~part.broken]).sum(axis=0).tolist()
        self.blame += Counter(dict(zip(part.numbers.columns, bad_cells, strict=True)))

    def count_undated(self, column: str, n_rows: int, example: object) -> None:
        """Skip rows that were admitted."""
        self.rows, self.skipped = self.rows - n_rows, self.skipped + n_rows
        self.undated = f"no time in {column!r} ({n_rows:,}, such as {str(example or '')[:40]!r})"

    def describe(self) -> str:
        """One line on the skipped rows: how many, where, and which columns are to blame."""
        worst = [f"{name!r} ({count:,})" for name, count in self.blame.most_common(PLACES_SHOWN)]
        if len(self.blame) > len(worst):
            worst.append(f"{len(self.blame) - len(worst):,} more columns")
        causes = [f"no number in {', '.join(worst)}"] if worst else []
        causes += [f"no entity in {name!r} ({n:,})" for name, n in self.nameless.items()]
        if misfits := self.broken - self.nameless.total():
            causes.append(f"{misfits:,} that do not fit the table's columns")
        causes += filter(None, [self.undated])
        more = ", ..." if self.skipped > len(self.places) else ""
        places = f" ({', '.join(self.places)}{more})" if self.places else ""
        return f"{self.skipped:,} of {self.rows + self.skipped:,} rows{places}: {'; '.join(causes)}"
