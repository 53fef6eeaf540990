"""The status of a running node, put together from its parts."""

import asyncio
import logging
import time
from collections.abc import Callable

from dsmeans.node.config.consortium import Charter
from dsmeans.node.gossip.contacts import Contacts
from dsmeans.node.problems import Problems
from dsmeans.node.site.state import Share
from dsmeans.node.view import ClusterStatus, SiteStatus, Status
from dsmeans.protocol.agreement.apart import other_units
from dsmeans.words import counted

log = logging.getLogger("dsmeans")

LOG_POLL_SECONDS = 0.5


def current_status(charter: Charter, floor: int, contacts: Contacts, problems: Problems) -> Status:
    state, roster = contacts.runner.state, contacts.roster
    clusters = state.model.clusters.values() if state.model else ()
    answers = [answer for peer in roster.peers if (answer := contacts.agrees(peer)) is not None]
    now, newest = time.time(), state.newest_rows_epoch
    age = None if newest is None else max(0.0, now - (newest + 1) * charter.epoch_seconds)
    return Status(
        site=roster.site,
        protocol=charter.protocol,
        columns=charter.columns,
        time=now,
        epoch=state.epoch,
        epoch_seconds=charter.epoch_seconds,
        window=charter.window,
        min_rows=floor,
        entity=charter.entity,
        model_hash=state.model_hash,
        model_age_seconds=age,
        model_expired=newest is not None and newest + charter.window < state.epoch,
        kept_ids=state.backing.kept_ids,
        contributors=tuple(sorted(state.backing.shares)),
        coverage=state.backing.coverage,
        doubt=state.backing.doubt,
        n_clusters=len(clusters),
        clusters=[
            ClusterStatus(int(c.id), float(c.size), [*map(float, c.center)]) for c in clusters
        ],
        agreed=state.model is not None and all(answers) and (bool(answers) or not roster.peers),
        sites=_sites(contacts),
        rows=state.rows,
        gaps=state.gaps,
        problems=[
            *problems.describe(),
            *(f"rows: {other_units(c)}" for c in state.backing.columns_apart),
        ],
    )


def _sites(contacts: Contacts) -> list[SiteStatus]:
    roster, shares, now = contacts.roster, contacts.runner.state.backing.shares, time.time()
    return [
        SiteStatus(
            name=name,
            address=str(roster.addresses[name]) if name in roster.addresses else None,
            rows=shares.get(name, Share()).rows,
            last_epoch=shares.get(name, Share()).last_epoch,
            seconds_since_contact=0.0 if name == roster.site else contacts.seconds_since(name),
            agrees=True if name == roster.site else contacts.agrees(name),
            problem=contacts.problem(name) or roster.expiry_warning(name, now),
            lost=contacts.is_lost(name),
        )
        for name in sorted(roster.certificates)
    ]


async def log_agreement(status: Callable[[], Status]) -> None:
    """Log a line when the sites agree on other clusters, or other sites agree, than last time."""
    logged = None
    while True:
        await asyncio.sleep(LOG_POLL_SECONDS)
        now = status()
        ids = [cluster.id for cluster in now.clusters]
        agreeing = sum(bool(site.agrees) for site in now.sites)
        contributing = len(now.contributors)
        if now.agreed and (ids, agreeing, contributing) != logged:
            logged = ids, agreeing, contributing
            rows = sum(cluster.size for cluster in now.clusters)
            log.info(
                f"{agreeing} of {len(now.sites)} sites agree on model {now.model_hash}: "
                f"{len(ids)} clusters of {rows:,.0f} rows from {counted(contributing, 'site')}"
            )
