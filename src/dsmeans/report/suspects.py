"""The report of a search for bots."""

from dsmeans.botnet.findings import Findings, Totals
from dsmeans.report.cell_map import Pin
from dsmeans.report.clusters import clusters_of
from dsmeans.report.page import render
from dsmeans.report.wording import duration

# `--json` has them all. A page of more is not read, and would be large.
_MAX_HOSTS = 500
_MAX_BEACONS = _MAX_CHANNELS = 100


def botnet_page(findings: Findings, *, source: str = "flow logs") -> str:
    """The report as HTML: suspect hosts first, then the clusters of channels."""
    unflagged = [suspect for suspect in findings.hosts if not suspect.flagged]
    beacons = findings.beacons[:_MAX_BEACONS]
    flagged = findings.flagged[:_MAX_HOSTS]
    pins = [Pin(suspect.host, suspect.values) for suspect in flagged if suspect.values]
    return render(
        "botnet.html",
        source=source,
        notes=(),
        findings=findings,
        totals=sum((site.totals for site in findings.sites), Totals()),
        flagged=flagged,
        unflagged=unflagged[:_MAX_HOSTS],
        n_unflagged=len(unflagged),
        channels=findings.channels[:_MAX_CHANNELS],
        beacons=[(beacon, duration(beacon.period_seconds)) for beacon in beacons],
        clusters=findings.model and clusters_of(findings.model, findings.cells, pins=pins),
        criterion=None,
        max_clusters=None,
    )
