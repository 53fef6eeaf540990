"""Evidence as sentences that an analyst can check against the log."""

import time
from collections.abc import Iterator

import numpy as np

from dsmeans.botnet.activity import FLOOD, PEER_SEARCH, SPAM, Attack
from dsmeans.botnet.addresses import address_text
from dsmeans.botnet.beacons import Step
from dsmeans.botnet.correlation import Overlap
from dsmeans.botnet.matching import Match
from dsmeans.botnet.planes import Planes
from dsmeans.botnet.ranking import Listing
from dsmeans.botnet.services import ICMP, protocol_name
from dsmeans.durations import roughly
from dsmeans.words import counted, first_few

_HOSTS_NAMED = 5
# A timer without any has this much, from the delays of the network.
_LEAST_JITTER = 0.03


def did(attack: Attack) -> str:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(attack.start))
    size = f"{attack.size:,}"
    if attack.kind == SPAM:
        return f"Sent mail to {size} servers within an hour, from {when}, and takes none itself."
    if attack.kind == PEER_SEARCH:
        return f"Tried {size} silent addresses on many ports within an hour, from {when}."
    if attack.peer is None:
        assert attack.protocol is not None and attack.port is not None
        where = "outside" if attack.strong else "local"
        service = _service(attack.protocol, attack.port)
        return f"Scanned {size} silent {where} addresses on {service} within an hour, from {when}."
    target = address_text(attack.peer)
    if attack.kind == FLOOD:
        return f"Flooded {target} with {size} packets in flows that began in a minute, from {when}."
    return f"Scanned {size} closed ports of {target} within an hour, from {when}."


def server(planes: Planes, channel: int) -> str:
    row = planes.channels.table.row(channel, named=True)
    return f"{address_text(row['peer'])} {_service(row['protocol'], row['port'])}"


def talks(planes: Planes, channel: int) -> str:
    row = planes.channels.table.row(channel, named=True)
    how = ""
    if row["period"]:
        how = f", one every {roughly(row['period'])}"
    elif row["lasting"]:
        how = f", open for {roughly(row['seconds'])} in all"
    return f"Talks to {server(planes, channel)}: {counted(row['flows'], 'flow')}{how}."


def stands_out(planes: Planes, listing: Listing, *, is_control: bool) -> Iterator[str]:
    row = planes.channels.table.row(listing.channel, named=True)
    flows = counted(row["flows"], "flow")
    if row["period"]:
        jitter = f", give or take {row['jitter']:.0%}" if row["jitter"] >= _LEAST_JITTER else ""
        yield f"Calls every {roughly(row['period'])}{jitter}, in {flows}."
    if row["long_open"]:
        yield f"Was open for {roughly(row['seconds'])} in all, in {flows}."
    if 2 * row["failed"] > row["flows"]:
        which = "any" if row["failed"] == row["flows"] else f"{row['failed']:,}"
        yield f"Nobody answered {which} of them."
    if attacks := planes.attacks.get(planes.host_of[listing.channel]):
        yield f"Its host attacks: {', '.join(dict.fromkeys(a.kind for a in attacks))}."
    if is_control:
        yield "Its host is flagged, and this is the likeliest way that it takes orders."
    here = counted(listing.here, "other host") if listing.here else "no other host"
    there = f", and at about {listing.elsewhere:,} elsewhere" if listing.elsewhere else ""
    yield f"A similar channel is seen at {here} here{there}."


def overlaps(planes: Planes, host: int, overlap: Overlap) -> str:
    others = overlap.attackers[overlap.attackers != host]
    if len(others):
        return (
            f"Of the {overlap.n_talkers:,} hosts here that talk alike,"
            f" {len(overlap.attackers):,} attack alike: this one and {_listed(planes, others)}."
        )
    if overlap.n_talkers == 1:
        return "No other host here talks like that."
    return f"{overlap.n_talkers:,} of the {len(planes.hosts):,} hosts here talk like that."


def matches(planes: Planes, match: Match) -> str:
    where = f"here ({_listed(planes, match.hosts)})" if len(match.hosts) else "in the consortium"
    return (
        f"That is how suspects talk {where}:"
        f" they are {match.share:.0%} of the known hosts that talk alike."
    )


def in_step(planes: Planes, host: int, step: Step) -> str:
    return f"Calls in step with {_listed(planes, step.hosts[step.hosts != host])}."


def elsewhere(n_suspects: int) -> str:
    return f"A similar channel is seen at about {counted(n_suspects, 'suspect')} of other sites."


def names(planes: Planes, hosts: np.ndarray) -> tuple[str, ...]:
    return tuple(map(address_text, planes.hosts.gather(hosts)))


def _service(protocol: int, port: int) -> str:
    name = protocol_name(protocol)
    return name if protocol == ICMP or not port else f"{name}/{port}"


def _listed(planes: Planes, hosts: np.ndarray) -> str:
    return first_few(names(planes, hosts[:_HOSTS_NAMED]), _HOSTS_NAMED, total=len(hosts))
