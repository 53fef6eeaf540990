"""What a search for bots found. All text here comes from the logs, so escape it for display."""

from dataclasses import dataclass
from typing import Any

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model

FINDINGS_VERSION = 2


class Suspect(msgspec.Struct, frozen=True, kw_only=True):
    """A local host with some evidence against it."""

    host: str
    site: str
    score: float  # 0 or more. Higher is more suspect.
    flagged: bool
    reasons: tuple[str, ...]  # Whole sentences, which hold the facts below.
    attacks: tuple[str, ...] = ()  # Of "scan", "spam", "flood" and "peer search".
    servers: tuple[str, ...] = ()  # Whom it talks to, such as "203.0.113.9 tcp/6667".
    alike_hosts: tuple[str, ...] = ()  # The first few hosts of its site that behave alike.
    alike_elsewhere: int = 0  # About how many suspects of other sites talk alike.
    values: tuple[float, ...] = ()  # Its most telling channel, in the columns of the model.


class RankedChannel(msgspec.Struct, frozen=True, kw_only=True):
    """A host's flows to one server and port, which are worth a look. That flags nobody."""

    host: str
    site: str
    server: str
    protocol: str
    port: int
    score: float  # 0 to 1. Higher is more suspect.
    reasons: tuple[str, ...]
    flows: int
    period_seconds: float | None  # None if it keeps no pace.
    alike_hosts: int  # Other hosts of its site that have its like, or call its server.
    alike_elsewhere: int  # About how many peaceful hosts of other sites have its like.
    values: tuple[float, ...]  # In the columns of the model.


class Beacon(msgspec.Struct, frozen=True, kw_only=True):
    """Hosts that call one server at the same steady pace, and show no attack."""

    site: str
    server: str
    period_seconds: float
    hosts: tuple[str, ...]


class Totals(msgspec.Struct, frozen=True):
    """What the logs hold, counted as they count it."""

    flows: int = 0
    packets: int = 0
    bytes: int = 0
    skipped: int = 0  # Unusable rows, which are not among the flows.

    def __add__(self, other: "Totals") -> "Totals":
        pairs = zip(msgspec.structs.astuple(self), msgspec.structs.astuple(other), strict=True)
        return Totals(*map(sum, pairs))


class SiteSummary(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    totals: Totals
    n_hosts: int  # Local hosts that opened a flow.
    n_channels: int
    n_flagged: int


@dataclass(frozen=True)
class Findings:
    hosts: tuple[Suspect, ...]  # Most suspect first. Hosts with no evidence are left out.
    beacons: tuple[Beacon, ...]  # Worth a look, most notable first.
    sites: tuple[SiteSummary, ...]
    # The coarse clusters of channels, and a summary of those channels. With several sites these
    # are the shared model and the released cells. The model is None if there was nothing to fit.
    model: Model | None
    cells: Cells
    channels: tuple[RankedChannel, ...] = ()  # Most suspect first.

    @property
    def flagged(self) -> tuple[Suspect, ...]:
        return tuple(suspect for suspect in self.hosts if suspect.flagged)

    def summary(self) -> dict[str, Any]:
        """The findings as JSON values."""
        totals = sum((site.totals for site in self.sites), Totals())
        lists = {
            "hosts": self.hosts,
            "channels": self.channels,
            "beacons": self.beacons,
            "sites": self.sites,
        }
        return {"version": FINDINGS_VERSION} | msgspec.to_builtins({"totals": totals, **lists})
