"""What goes to the site's thread, and what comes back from it."""

from dataclasses import dataclass
from typing import NamedTuple

from dsmeans.clustering.model import Model
from dsmeans.node.sources.source import Step
from dsmeans.node.storage.history import History
from dsmeans.node.view import Gap, RowCounts
from dsmeans.protocol.site import Site


class Superseded(Exception):
    """The source was told to skip to its end after this step was read."""


@dataclass(frozen=True)
class Delivery:
    step: Step
    source: str
    skips: int | None = None  # `State.skips` when the source began. None if it cannot replay.
    key: str | None = None  # A delivery that repeats a key is acknowledged, and not counted.
    checksum: int = 0  # Tells a retry from a key that was used again by mistake.
    table_hashes: tuple[str, ...] = ()  # Of rows that must not be released twice.


class Share(NamedTuple):
    rows: int | None = 0  # None where the protocol hides it.
    last_epoch: int | None = None


@dataclass(frozen=True)
class Backing:
    """What stands behind a model, and what speaks against it."""

    shares: dict[str, Share]  # Of the sites that have rows in it.
    coverage: float | None
    doubt: str | None
    columns_apart: tuple[str, ...]
    kept_ids: tuple[int, ...]

    @classmethod
    def of(cls, site: Site) -> "Backing":
        shares: dict[str, Share] = {}
        for name, epoch, rows in site.contributions():
            if rows != 0:
                before, last = shares.get(name, (0, epoch))
                total = None if rows is None or before is None else before + rows
                shares[name] = Share(total, max(epoch, last or epoch))
        apart = tuple(site.columns_apart())
        return cls(shares, site.coverage(), site.doubt(), apart, tuple(site.kept_ids()))


@dataclass(frozen=True)
class State:
    """The site as of its last commit. Any thread may read it."""

    model: Model | None
    model_hash: str | None
    model_epoch: int | None
    backing: Backing
    history: History
    rows: RowCounts
    gaps: tuple[Gap, ...]
    epoch: int
    deadline: float
    checked: bool
    stamp: int
    peer_stamps: dict[str, int]
    skips: int  # How often this process has sent its sources to their end.
    writes: int  # Rises with each commit that wrote something.

    @property
    def newest_rows_epoch(self) -> int | None:
        """A model is also made anew when old rows leave the window, which makes it no younger."""
        epochs = (s.last_epoch for s in self.backing.shares.values() if s.last_epoch is not None)
        return max(epochs, default=self.model_epoch)
