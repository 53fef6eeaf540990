"""The flows of a site's own hosts, seen from their side."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from dsmeans.botnet.addresses import Networks, network_text
from dsmeans.botnet.flows import FLOWS
from dsmeans.botnet.pairing import pair_replies
from dsmeans.botnet.services import TCP

PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
SMTP = 25

_PRIVATE = Networks.parse(PRIVATE_NETWORKS)
# Multicast, broadcast, link-local and unset addresses name no one machine across a router.
_NOBODY = Networks.parse(["224.0.0.0/3", "0.0.0.0/8", "169.254.0.0/16", "fe80::/9", "::/128"])
# A TCP packet with every usual option and no payload has at most this many bytes.
_BARE_PACKET_BYTES = 64
# A refused or half-open connection, with its retries, has at most this many packets.
_ATTEMPT_PACKETS = 6
# Hosts are studied a share at a time, which bounds the memory that sorting and grouping need.
_SHARE_FLOWS = 500_000
_MAX_SHARES = 64
# A sensor sits at a site's border, so nearly every flow should have a local end.
_LEAST_LOCAL_SHARE = 0.5
_HINT_FLOWS = 500


_HAS_PAYLOAD = pl.col("bytes") > _BARE_PACKET_BYTES * pl.col("packets")
_IS_TCP = pl.col("protocol") == TCP
# Whether a flow found anyone. Null for UDP whose reply would be a record of its own. TCP sends
# payload only after a handshake, even if the sensor missed the other direction.
ANSWERED = (
    pl.when(_IS_TCP)
    .then(
        _HAS_PAYLOAD | (pl.col("replied").fill_null(False) & (pl.col("packets") > _ATTEMPT_PACKETS))
    )
    .otherwise("replied")
)


@dataclass(frozen=True)
class Scope:
    """Whose flows are studied."""

    # None stands for the private ranges, and whatever the log itself marks as local.
    local: Networks | None = None
    # Flows from or to these addresses are trusted.
    allowed: Networks = field(default_factory=Networks)

    @classmethod
    def of(cls, local: Sequence[str] = (), allowed: Sequence[str] = ()) -> "Scope":
        return cls(Networks.parse(local) if local else None, Networks.parse(allowed))

    def select(self, flows: pl.DataFrame) -> pl.DataFrame:
        """The flows that local hosts sent, and as `inbound` those that throw light on them."""
        ends = flows["source"], flows["destination"]
        ignored = [self.allowed.holds(end) | _NOBODY.holds(end) for end in ends]
        flows = flows.with_columns([self._is_local(flows, end) for end in ends])
        flows = flows.filter(~(ignored[0] | ignored[1]))
        may_be_reply = pl.col("replied").is_null()
        delivers_mail = _IS_TCP & _HAS_PAYLOAD & (pl.col("port") == SMTP)
        inbound = flows.filter("destination_is_local", may_be_reply | delivers_mail)
        return pl.concat([_from_host(flows.filter("source_is_local")), _to_host(inbound)])

    def count_local(self, flows: pl.DataFrame) -> int:
        """How many flows have a local end."""
        source, destination = (self._is_local(flows, flows[e]) for e in ("source", "destination"))
        return int((source | destination).sum())

    def _is_local(self, flows: pl.DataFrame, end: pl.Series) -> pl.Series:
        name = f"{end.name}_is_local"
        local = self.local.holds(end) if self.local else _PRIVATE.holds(end) | flows[name]
        return local.alias(name)


class Coverage:
    """Notices a wrong idea of what is local, which would clear every host."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.n_flows = self.n_local = 0
        self._networks: Counter[str] = Counter()

    def add(self, flows: pl.DataFrame) -> None:
        self.n_flows += len(flows)
        self.n_local += self._scope.count_local(flows)
        if not self._networks:
            sample = flows.gather_every(len(flows) // _HINT_FLOWS + 1)
            self._networks.update(map(network_text, [*sample["source"], *sample["destination"]]))

    def doubt(self) -> str | None:
        if self.n_local >= _LEAST_LOCAL_SHARE * self.n_flows:
            return None
        return (
            f"{self.n_local:,} of {self.n_flows:,} flows have a local end. Name the site's own"
            f" addresses, as in --local-net {self._networks.most_common(1)[0][0]}, the busiest"
            " network in the log"
        )


_MEASURES = ("start", "seconds", "protocol", "packets", "bytes", "replied")


def _from_host(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.select(
        *_MEASURES,
        host="source",
        host_port="source_port",
        peer="destination",
        port="port",
        inside="destination_is_local",
        inbound=pl.lit(False),
    )


def _to_host(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.select(
        *_MEASURES,
        host="destination",
        host_port="port",
        peer="source",
        port="source_port",
        inside="source_is_local",
        inbound=pl.lit(True),
    )


def gather(selected: Iterable[pl.DataFrame]) -> list[pl.DataFrame]:
    """What `Scope.select` gave, as one frame or more."""
    return [frame for frame in selected if len(frame)] or [Scope().select(FLOWS.to_frame())]


def by_hosts(frames: Sequence[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """From what `gather` gave, the flows that hosts opened. No host is in two frames.

    `answered` tells whether a flow found anyone, and `takes_mail` whether its host serves mail.
    """
    n_shares = min(sum(map(len, frames)) // _SHARE_FLOWS + 1, _MAX_SHARES)
    shares = [(frame["host"].hash() % n_shares).cast(pl.UInt8) for frame in frames]
    for share in range(n_shares):
        pieces = (frame.filter(of == share) for frame, of in zip(frames, shares, strict=True))
        yield _opened(pl.concat(pieces, rechunk=True))


def _opened(flows: pl.DataFrame) -> pl.DataFrame:
    servers = flows.filter("inbound", _IS_TCP, _HAS_PAYLOAD, host_port=SMTP)["host"].unique()
    # Where a log cannot show replies, only a TCP flow without payload is known to have had none.
    replied = pl.col("replied").fill_null(~_IS_TCP | _HAS_PAYLOAD)
    return pair_replies(flows).with_columns(
        replied=replied,
        answered=ANSWERED.fill_null(True),
        takes_mail=pl.col("host").is_in(servers.implode()),
    )
