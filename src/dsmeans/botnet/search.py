"""From flow logs to findings, for one site or for several that run the protocol in this process."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import polars as pl

from dsmeans.botnet.channels import COLUMNS
from dsmeans.botnet.findings import Findings, Totals
from dsmeans.botnet.flows import FlowReader, LogOptions, describe_skipped
from dsmeans.botnet.planes import Planes
from dsmeans.botnet.sharing import KEPT_BACK, N_CLASSES, Shared, strata
from dsmeans.botnet.traffic import Coverage, Scope
from dsmeans.botnet.verdict import Verdict
from dsmeans.clustering.cells import Cells
from dsmeans.errors import ClusterCapWarning, InputError
from dsmeans.protocol.site import Site
from dsmeans.simulation.network import Tap
from dsmeans.simulation.rounds import run
from dsmeans.simulation.scenario import Chunk, Scenario
from dsmeans.simulation.settings import Settings


@dataclass(frozen=True)
class Capture:
    """One site's logs, read."""

    name: str
    totals: Totals
    planes: Planes
    notes: tuple[str, ...] = ()  # What the user should know about the reading.


def read_capture(
    paths: Sequence[Path | str],
    scope: Scope | None = None,
    options: LogOptions | None = None,
    *,
    name: str = "local",
    progress: Callable[[int], None] | None = None,
) -> Capture:
    """Read one site's logs, which may differ in format. `progress` gets counts of flows."""
    chosen, reader = scope or Scope(), FlowReader(options or LogOptions())
    coverage = Coverage(chosen)

    def selected() -> Iterator[pl.DataFrame]:
        for flows in reader.read_files(paths):
            coverage.add(flows)
            yield chosen.select(flows)
            if progress:
                progress(len(flows))

    planes = Planes(selected())
    if not reader.totals.flows:
        raise InputError(f"{paths[0]}: there are no flows")
    notes = reader.notes
    if reader.tally.skipped:
        notes.append(f"Skipped {describe_skipped(reader.tally)}")
    if doubt := coverage.doubt():
        if not coverage.n_local:
            raise InputError(f"{paths[0]}: {doubt}")
        notes.append(f"warning: {doubt}")
    return Capture(name, reader.totals, planes, tuple(notes))


def search(capture: Capture) -> Findings:
    """The suspects of a site that runs alone."""
    return Verdict(capture.planes).findings(capture.name, capture.totals)


def search_together(captures: Sequence[Capture], *, tap: Tap | None = None) -> Findings:
    """The suspects of sites that gossip with each other. `tap` sees every message between them."""
    sites = _gossip([_chunk(capture.planes) for capture in captures], tap)
    known = [Shared.of(site.window_cells, N_CLASSES) for site in sites]
    each = [
        Verdict(capture.planes, shared).findings(capture.name, capture.totals)
        for capture, shared in zip_longest(captures, known)
    ]
    return Findings(
        hosts=tuple(sorted((h for found in each for h in found.hosts), key=lambda h: -h.score)),
        channels=tuple(sorted((c for f in each for c in f.channels), key=lambda c: -c.score)),
        beacons=tuple(beacon for found in each for beacon in found.beacons),
        sites=tuple(summary for found in each for summary in found.sites),
        model=sites[0].model if sites else None,
        cells=sites[0].window_cells() if sites else Cells.empty(len(COLUMNS)),
    )


def _gossip(chunks: list[Chunk], tap: Tap | None) -> Sequence[Site]:
    """The sites once they agree, or none if all together have too few hosts for a cell."""
    settings = Settings(sites=len(chunks), epochs=1)
    with warnings.catch_warnings(action="ignore", category=ClusterCapWarning), suppress(InputError):
        return run(Scenario(COLUMNS, [chunks]), settings, "sums", tap=tap).sites
    return ()


def _chunk(planes: Planes) -> Chunk:
    """All that a site hands to the protocol. Hosts are there to be counted, and are never sent."""
    roles = Verdict(planes).roles()
    sent = roles != KEPT_BACK
    pools = strata(planes.channels.table, roles, N_CLASSES)[sent]
    return Chunk(
        planes.channels.rows[sent], entities=planes.host_of[sent].astype(str), strata=pools
    )
