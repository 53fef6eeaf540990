"""What goes to the site's thread, and what comes back from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from dsmeans.clustering.model import Model
from dsmeans.node.sources.source import Step
from dsmeans.node.storage.history import History
from dsmeans.node.view import Gap, RowCounts
from dsmeans.protocol.site import Contribution


class Superseded(Exception):
    """The source was told to skip to its end after this step was read."""


@dataclass(frozen=True)
class Delivery:
    step: Step
    source: str
    skips: int | None = None  # `State.skips` when the source began. None if it cannot replay.
    key: str | None = None  # A delivery that repeats a key is acknowledged, and not counted.
    checksum: int = 0  # Tells a retry from a key that was used again by mistake.


class Share(NamedTuple):
    rows: int = 0
    last_epoch: int | None = None


def shares_of(contributions: Iterable[Contribution]) -> dict[str, Share]:
    shares: dict[str, Share] = {}
    for site, epoch, rows in sorted(c for c in contributions if c.rows):
        shares[site] = Share(shares.get(site, Share()).rows + int(rows), epoch)
    return shares


@dataclass(frozen=True)
class State:
    """The site as of its last commit. Any thread may read it."""

    model: Model | None
    model_hash: str | None
    model_epoch: int | None
    shares: dict[str, Share]  # Of the sites that have rows in the model.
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
        epochs = (s.last_epoch for s in self.shares.values() if s.last_epoch is not None)
        return max(epochs, default=self.model_epoch)
