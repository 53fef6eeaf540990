"""What a search for bots found. All text here comes from the logs, so escape it for display."""

from dataclasses import dataclass
from typing import Any

import msgspec

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model

FINDINGS_VERSION = 1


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
    alike_sites: int = 0  # Other sites that released the same behaviour.
    values: tuple[float, ...] = ()  # Its most telling channel, if any, in the model's columns.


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

    @property
    def flagged(self) -> tuple[Suspect, ...]:
        return tuple(suspect for suspect in self.hosts if suspect.flagged)

    def summary(self) -> dict[str, Any]:
        """The findings as JSON values."""
        totals = sum((site.totals for site in self.sites), Totals())
        lists = {"hosts": self.hosts, "beacons": self.beacons, "sites": self.sites}
        return {"version": FINDINGS_VERSION} | msgspec.to_builtins({"totals": totals, **lists})
