"""What a node shows to its own site: the status, and the pages that other layers add."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.clustering.model.lineage import Event

STATUS_VERSION = 1


class RowCounts(msgspec.Struct, frozen=True):
    """This site's rows, since its state began. Always: received = released + waiting + expired."""

    received: int = 0
    released: int = 0
    waiting: int = 0  # Withheld so far: their epoch is open, or they are too few.
    expired: int = 0  # Withheld for good.
    skipped: int = 0  # Unusable lines. They are not among the received.
    # Nor are these, which were dated before the window when they came, or ahead of the clock.
    too_old: int = 0
    from_future: int = 0


class Gap(msgspec.Struct, frozen=True):
    """A stretch of a source that was not counted, or may not have been."""

    time: float
    source: str
    reason: str


class ClusterStatus(msgspec.Struct, frozen=True):
    id: int
    size: float
    center: list[float]


class SiteStatus(msgspec.Struct, frozen=True):
    name: str
    address: str | None
    rows: int | None  # Its rows in the model. None: it has some, and `sums` hides how many.
    last_epoch: int | None  # The latest epoch in which it contributed to the model.
    seconds_since_contact: float | None  # None: never in direct contact. 0 for this site.
    agrees: bool | None  # Whether it holds this site's model. None: not in direct contact now.
    problem: str | None
    lost: bool = False  # It cannot be reached, or has stopped calling.


class Notice(msgspec.Struct, frozen=True, kw_only=True):
    """Something that holds now, by a layer above the node. What is new in it makes an alert."""

    kind: str
    subject: str  # What it is about.
    facts: frozenset[str]  # A fact that has not been told of the subject is news.
    message: str
    details: dict[str, Any]
    ecs: dict[str, Any]  # More fields of the Elastic Common Schema.


class Alert(msgspec.Struct, frozen=True, kw_only=True):
    number: int  # Among the events.
    epoch: int
    kind: str
    id: str
    time: float
    change: Literal["new", "changed"]
    subject: str
    subject_id: str  # The same in a new subject's alert and in those of its changes.
    message: str
    details: dict[str, Any]


class AlertStatus(msgspec.Struct, frozen=True):
    raised: int
    open: int  # The subjects of which something holds now.
    latest: tuple[Alert, ...]  # Oldest first.


class Status(msgspec.Struct, frozen=True, kw_only=True):
    version: int = STATUS_VERSION
    site: str
    protocol: str
    columns: tuple[str, ...]
    time: float
    epoch: int
    epoch_seconds: float
    window: int
    min_rows: int  # This site's floor.
    entity: str | None = None  # The column whose distinct values the floor counts.
    model_hash: str | None
    model_age_seconds: float | None = None  # Since the epoch of its newest rows ended.
    model_expired: bool = False  # All its rows have left the window.
    kept_ids: tuple[int, ...] = ()  # Clusters that the window has too few rows to judge.
    contributors: tuple[str, ...] = ()  # The sites that have rows in the model.
    coverage: float | None = None  # The share of this site's rows of the window that is in it.
    doubt: str | None = None  # Why it may be worse than one machine's.
    n_clusters: int
    clusters: list[ClusterStatus]
    agreed: bool  # There is a model, and every peer in contact holds it. False if cut off.
    sites: list[SiteStatus]
    rows: RowCounts
    gaps: tuple[Gap, ...]
    problems: list[str]
    alerts: AlertStatus | None = None  # None on a node that raises none.


class Snapshot(msgspec.Struct, frozen=True):
    """The clusters' sizes in the last model of an epoch, and the events of that epoch."""

    epoch: int
    time: float
    sizes: dict[int, float]
    events: tuple[Event, ...]
    events_before: int = 0  # How many this site saw in earlier epochs. It numbers these.


@dataclass(frozen=True)
class View:
    status: Status
    model: Model | None
    history: tuple[Snapshot, ...]  # Oldest first.
    # As on `Site`. They wait for the site's thread, so they are not for the event loop.
    window_cells: Callable[..., Cells]
    waiting_cells: Callable[[], Cells]

    @property
    def cells(self) -> Cells:
        """What all sites released in the window, in transformed units."""
        return self.window_cells()


@dataclass(frozen=True)
class Page:
    """Answers a GET on the local API. `render` runs off the event loop."""

    content_type: str
    render: Callable[[View], str | bytes]
