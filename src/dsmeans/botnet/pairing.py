"""NetFlow has a record for each direction. This joins the two, and tells client from server."""

import polars as pl

from dsmeans.botnet.services import ICMP, rank

# The two directions start within a round trip, but exporters cut long flows at their own times.
_PAIRING_SECONDS = 60.0
_CONVERSATION = ("host", "peer", "protocol", "pair_ports")


def pair_replies(flows: pl.DataFrame) -> pl.DataFrame:
    """The flows that hosts opened, with their replies counted in.

    `replied` stays null if the log seems to hold one direction only.
    """
    unknown = pl.col("replied").is_null()
    if not flows["replied"].has_nulls():
        return flows.filter(~pl.col("inbound"))
    ports = pl.col("host_port").cast(pl.UInt32) * 65_536 + pl.col("port")
    halves = flows.filter(unknown).sort("start")
    halves = halves.with_columns(pair_ports=ports * (pl.col("protocol") != ICMP))
    paired = _join(halves.filter(~pl.col("inbound")), halves.filter("inbound"))
    whole = flows.filter(~unknown, ~pl.col("inbound"))
    opened = pl.concat([whole, paired.filter(_host_is_client()).select(flows.columns)])
    heard = opened.group_by("host").agg(pl.col("replied").any())["replied"]
    shows_replies = 2 * heard.sum() >= len(heard)
    return opened.with_columns(pl.col("replied").fill_null(False)) if shows_replies else opened


def _join(sent: pl.DataFrame, received: pl.DataFrame) -> pl.DataFrame:
    sent = sent.with_row_index("flow")
    replies = (
        received.join_asof(
            sent.select("flow", "start", *_CONVERSATION),
            on="start",
            by=_CONVERSATION,
            strategy="nearest",
            tolerance=_PAIRING_SECONDS,
            check_sortedness=False,
        )
        .group_by("flow")
        .agg(
            reply_start=pl.col("start").min(),
            reply_packets=pl.col("packets").sum(),
            reply_bytes=pl.col("bytes").sum(),
        )
    )
    return sent.join(replies, on="flow", how="left").with_columns(
        packets=pl.sum_horizontal("packets", "reply_packets"),
        bytes=pl.sum_horizontal("bytes", "reply_bytes"),
        replied=pl.when(pl.col("reply_start").is_not_null()).then(True),
    )


def _host_is_client() -> pl.Expr:
    """By the kinds of port, which are surer than exporters' clocks; then by who spoke first."""
    lead = pl.col("reply_start") - pl.col("start")
    return (
        pl.when(pl.col("protocol") == ICMP)
        .then(True)
        # Scanners pick their own port, so only a service's port marks a lone record as a reply.
        .when(lead.is_null())
        .then((rank("host_port") > 0) | (rank("port") == 0))
        .when(rank("host_port") != rank("port"))
        .then(rank("host_port") > rank("port"))
        .when(lead != 0)
        .then(lead > 0)
        .otherwise(pl.col("host_port") >= pl.col("port"))
    )
