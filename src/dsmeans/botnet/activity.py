"""The activity plane: what hosts do to others. Nothing of it leaves the site."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from dsmeans.botnet.outages import Outages
from dsmeans.botnet.services import ICMP, PING, TCP

SCAN, SPAM, FLOOD, PEER_SEARCH = "scan", "spam", "flood", "peer search"
MAIL_PORTS = (25, 465, 587)

# Each limit is for one hour, which begins at a full or a half hour, or for floods one clock minute.
# A program with a stale list of servers tries a handful of dead addresses, not dozens.
_SCAN_ADDRESSES = 30
# Nmap's quickest scan. A few of the ports are open.
_SCAN_PORTS = 100
# Most addresses are dark, while even in a file-sharing swarm a third or more of the peers answer.
_SCAN_SILENT_SHARE = 0.8
# A scanner moves on. A program that has lost its connection tries the same address all day.
_SCAN_FLOWS_PER_ADDRESS = 10
# A mail client has a few providers, each with a few addresses.
_SPAM_SERVERS = 20
_FLOOD_FLOWS = 1_000
# One-way video stays under this rate.
_FLOOD_PACKETS, _FLOOD_PACKETS_PER_SECOND = 10_000, 1_000
# With no more packets than this for each port, it is a port scan and not a flood.
_PORT_SCAN_PACKETS = 6
# Servers use a few well-known ports, and peers each their own.
_SEARCH_ADDRESSES, _SEARCH_PORTS = 50, 20
# Bots search from one built-in list of peers. People in different swarms share next to none.
_SEARCH_SHARED = 0.1
# Its largest few attacks of each kind say all there is to say about a host.
_MOST_ATTACKS = 5

_HOURS = (pl.col("start") // 3600, (pl.col("start") + 1800) // 3600)
_MINUTES = (pl.col("start") // 60,)
_IS_MAIL = (pl.col("protocol") == TCP) & pl.col("port").is_in(MAIL_PORTS) & ~pl.col("inside")
# A host that is being scanned sends these to many addresses, and nobody answers them.
_IS_ICMP_ERROR = (pl.col("protocol") == ICMP) & (pl.col("port") != PING)
_FAILED = ~pl.col("answered") | ~pl.col("replied")
_PEERS = pl.col("peer").n_unique()


class Attack(NamedTuple):
    host: int
    kind: str
    # Whether it has few innocent causes. Administrators scan and load their own network, and
    # file sharing looks for peers.
    strong: bool
    start: float
    size: int  # The addresses, ports or packets that it took in its worst hour or minute.
    protocol: int | None = None
    port: int | None = None
    peer: int | None = None

    @property
    def aim(self) -> tuple[Any, ...]:
        """Equal for the attacks of one activity cluster."""
        return self.kind, self.strong, self.protocol, self.port, self.peer


class Activity(NamedTuple):
    attacks: list[Attack]
    victims: pl.DataFrame  # host, peer: the flows between them are the attack itself
    searched: pl.DataFrame  # host, peer: the silent addresses of each peer search


def watch(flows: pl.DataFrame, outages: Outages) -> Activity:
    """The attacks in a frame that `Outages.mark` gave."""
    spam = _spam(flows)
    failing = flows.filter(_FAILED.any().over("host"))
    floods, port_scans = _floods(failing), _port_scans(failing)
    # A peer that answers on any port is there, as when QUIC is blocked and TCP works.
    is_there = (pl.col("answered") | pl.col("alive")).any().over("host", "peer")
    probes = failing.with_columns(silent=~is_there).filter(~_IS_MAIL, ~_IS_ICMP_ERROR)
    sweeps = _unusual(_sweeps(probes), outages)
    strays = probes.filter("silent", ~pl.col("inside"))
    strays = strays.join(sweeps, on=["host", "protocol", "port"], how="anti")
    searches = _unusual(_searches(strays), outages)
    found = ((SPAM, spam), (FLOOD, floods), (SCAN, sweeps), (SCAN, port_scans))
    return Activity(
        [a for kind, frame in (*found, (PEER_SEARCH, searches)) for a in _largest(kind, frame)],
        pl.concat(frame.select("host", "peer") for frame in (floods, port_scans)),
        strays.join(searches, on="host", how="semi").select("host", "peer").unique(),
    )


def _per(
    flows: pl.DataFrame, periods: tuple[pl.Expr, ...], /, *keys: str, **measures: pl.Expr
) -> pl.DataFrame:
    """Measure each host's periods, inward and outward apart. Outward attacks are strong."""
    cuts = (flows.group_by("host", *keys, period=p, strong=~pl.col("inside")) for p in periods)
    return pl.concat(groups.agg(pl.col("start").min(), **measures) for groups in cuts)


def _in_outage(n_hosts: int) -> pl.Expr:
    """How many silent addresses were tried in an outage of that many hosts, or more."""
    return pl.col("peer").filter(pl.col("silent") & (pl.col("cut_off") >= n_hosts)).n_unique()


def _unusual(hours: pl.DataFrame, outages: Outages) -> pl.DataFrame:
    """Those that are attacks without the outage's addresses, or go beyond the site's habits."""

    def stands(hour: dict[str, Any]) -> bool:
        service = (hour["protocol"], hour["port"]) if "port" in hour else None
        if hour["size"] - hour["in_outage"] >= _SCAN_ADDRESSES:
            return True
        return bool(hour["size"] > outages.usual_peers(hour["host"], service))

    return hours.filter(pl.Series(map(stands, hours.iter_rows(named=True)), dtype=pl.Boolean))


def _sweeps(probes: pl.DataFrame) -> pl.DataFrame:
    """One port on many addresses, few of which answer."""
    silent = pl.col("peer").filter("silent").n_unique()
    keys = ("protocol", "port")
    busy = probes.filter(pl.col("silent").sum().over("host", *keys) >= _SCAN_ADDRESSES)
    hours = _per(
        busy, _HOURS, *keys, size=silent, in_outage=_in_outage(1), peers=_PEERS, flows=pl.len()
    )
    return hours.filter(
        pl.col("size") >= _SCAN_ADDRESSES,
        pl.col("size") >= _SCAN_SILENT_SHARE * pl.col("peers"),
        pl.col("flows") <= _SCAN_FLOWS_PER_ADDRESS * pl.col("peers"),
    )


def _port_scans(flows: pl.DataFrame) -> pl.DataFrame:
    """Many ports of one address, few of which answer."""
    closed, least = ~pl.col("answered") & ~pl.col("lost"), _SCAN_SILENT_SHARE * _SCAN_PORTS
    busy = flows.filter(closed.sum().over("host", "peer") >= least, pl.col("protocol") != ICMP)
    port = pl.col("port")
    hours = _per(busy, _HOURS, "peer", size=port.filter(closed).n_unique(), ports=port.n_unique())
    size, ports = pl.col("size"), pl.col("ports")
    mostly_closed = (ports >= _SCAN_PORTS) & (size >= _SCAN_SILENT_SHARE * ports)
    return hours.filter(mostly_closed | (size >= _SCAN_PORTS))


def _spam(flows: pl.DataFrame) -> pl.DataFrame:
    """Mail for many servers from a host that takes none. Attempts that a firewall stops count."""
    mail = flows.filter(_IS_MAIL, ~pl.col("takes_mail"))
    return _per(mail, _HOURS, size=_PEERS).filter(pl.col("size") >= _SPAM_SERVERS)


def _floods(flows: pl.DataFrame) -> pl.DataFrame:
    """Many connections that fail, or many packets with no reply, at one address."""
    unheard = pl.col("packets").cast(pl.Float64) * ~pl.col("replied")
    # In an outage a program calls its server again and again, but sends no more than it would.
    minutes = _per(
        flows.filter(_FAILED),
        _MINUTES,
        "peer",
        flows=(~pl.col("lost")).sum(),
        ports=pl.col("port").n_unique(),
        unheard=unheard.sum(),
        size=pl.col("packets").clip(1).cast(pl.Float64).sum().cast(pl.Int64),
        seconds=(pl.col("start") + pl.col("seconds")).max() - pl.col("start").min(),
    )
    least = (_FLOOD_PACKETS_PER_SECOND * pl.col("seconds")).clip(_FLOOD_PACKETS)
    return minutes.filter(
        (pl.col("flows") >= _FLOOD_FLOWS) | (pl.col("unheard") >= least),
        pl.col("size") > _PORT_SCAN_PACKETS * pl.col("ports"),
    )


def _searches(strays: pl.DataFrame) -> pl.DataFrame:
    """Many silent addresses on many ports: a peer-to-peer program looks for its network."""
    # A host that loses its peers, while no other host fails, is just what this looks for.
    hours = _per(
        strays, _HOURS, size=_PEERS, in_outage=_in_outage(2), ports=pl.col("port").n_unique()
    )
    found = hours.filter(pl.col("size") >= _SEARCH_ADDRESSES, pl.col("ports") >= _SEARCH_PORTS)
    return found.with_columns(strong=False)


def _largest(kind: str, periods: pl.DataFrame) -> Iterator[Attack]:
    aim = [name for name in ("protocol", "port", "peer") if name in periods]
    worst = (
        periods.sort(-pl.col("size").cast(pl.Int64), "start", *aim)
        .unique(["host", "strong", *aim], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("host", "strong") < _MOST_ATTACKS)
    )
    rows = worst.select("host", "strong", "start", "size", *aim).iter_rows(named=True)
    return (Attack(kind=kind, **row) for row in rows)


def join_searches(attacks: list[Attack], searched: pl.DataFrame) -> list[Attack]:
    """Give one aim to the peer searches that work from the same list of addresses."""
    lists = searched.sort("host", "peer").group_by("host", maintain_order=True).agg("peer")
    # A list is named for the first host that used it.
    list_of_host: dict[int, int] = {}
    list_of_peer: dict[int, int] = {}
    for host, peers in lists.iter_rows():
        known = Counter(list_of_peer[peer] for peer in peers if peer in list_of_peer)
        name, n_shared = known.most_common(1)[0] if known else (host, 0)
        list_of_host[host] = name if n_shared >= _SEARCH_SHARED * len(peers) else host
        for peer in peers:
            list_of_peer.setdefault(peer, list_of_host[host])
    return [
        attack._replace(peer=list_of_host[attack.host]) if attack.kind == PEER_SEARCH else attack
        for attack in attacks
    ]
