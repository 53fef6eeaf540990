"""The communication plane: who talks to whom outside, and how.

A channel is all flows of one protocol from one host to one address and port. Each of its flows has
four measures, taken on a log scale. A channel is described by their means and spreads, and by
their histograms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from dsmeans.botnet.activity import MAIL_PORTS
from dsmeans.botnet.rhythm import INSTANT_SECONDS, paces
from dsmeans.botnet.services import UDP
from dsmeans.clustering.columns import Column

KEY = ("host", "peer", "protocol", "port")

# The range of each measure's bins. They are fixed, so that a histogram means the same everywhere.
_RANGES = {
    "flows_per_hour": (0.1, 3_600),
    "packets_per_flow": (1, 10_000),
    "bytes_per_packet": (28, 1_500),
    "bytes_per_second": (1, 10_000_000),
}
N_BINS = 13
MEASURES = tuple(_RANGES)
COLUMNS = tuple(Column(f"log_{m}_{what}") for what in ("mean", "spread") for m in MEASURES)

# One or two brief flows have no distribution to describe, and are most of all groups.
_MIN_FLOWS, _MIN_SECONDS = 3, 600
# A connection that outlives the usual idle timeouts is kept open on purpose.
_HELD_FLOW_SECONDS = 120
_IS_HELD = pl.col("seconds").mean() >= _HELD_FLOW_SECONDS
_LASTING_SECONDS = 1_800
# Every device asks for the time, at a steady pace, from a pool of servers.
_IS_CLOCK = (pl.col("protocol") == UDP) & (pl.col("port") == 123)


@dataclass(frozen=True)
class Channels:
    # KEY, and flows, failed (those that nobody answered), seconds (of open connection, in all),
    # is_held (its flows are long), long_open, what `rhythm.paces` gives (null without a pace), and
    # lasting (it keeps a pace, or is long open).
    table: pl.DataFrame
    rows: np.ndarray  # (n, 8), as COLUMNS
    histograms: np.ndarray  # (n, 52): for each measure, the share of the flows in each bin

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def concatenate(cls, parts: Sequence["Channels"]) -> Self:
        """In the order of their keys, so that nothing depends on how the flows were divided."""
        table = pl.concat(part.table for part in parts)
        order = table.select(pl.arg_sort_by(KEY)).to_series().to_numpy()
        return cls(
            table[order],
            np.concatenate([part.rows for part in parts])[order],
            np.concatenate([part.histograms for part in parts])[order],
        )


def describe(flows: pl.DataFrame, victims: pl.DataFrame) -> Channels:
    """The channels in a frame that `Outages.mark` gave. Attacks are no channels."""
    outward = flows.filter(~pl.col("inside"), ~pl.col("port").is_in(MAIL_PORTS))
    flows = _number(outward.join(victims, on=["host", "peer"], how="anti"))
    flows = _measure(flows)
    table = _tabulate(flows)
    # A bot goes on calling a server that is gone. Other calls that nobody answers are noise.
    kept = ((table["failed"] < table["flows"]) | table["period"].is_not_null()).to_numpy()
    statistics = [column.name for column in COLUMNS]
    return Channels(
        table.filter(kept).drop("channel", *statistics),
        table.select(statistics).to_numpy(order="c")[kept],
        _histograms(flows, len(table))[kept],
    )


def _number(flows: pl.DataFrame) -> pl.DataFrame:
    """The flows of the channels, numbered by channel and in order, each with its gap.

    Those that an outage took are left out, and so is the gap that they leave.
    """
    channel, lost = pl.col("channel"), pl.col("lost")
    seconds = (pl.col("seconds").cast(pl.Float64) * ~lost).sum()
    enough = ((~lost).sum() >= _MIN_FLOWS) | (seconds >= _MIN_SECONDS)
    flows = (
        flows.with_row_index("channel")
        .with_columns(channel.min().over(KEY))
        .filter(enough.over("channel"))
        .sort("channel", "start", "packets", "bytes", "seconds")
    )
    gap = pl.when(channel == channel.shift(), ~lost.shift()).then(pl.col("start").diff())
    flows = flows.with_columns(gap=gap).filter(~lost)
    # A channel with one flow on each side of an outage has no timing to describe.
    flows = flows.filter(((pl.col("gap").count() > 0) | _IS_HELD).over("channel"))
    return flows.with_columns(channel=channel.rle_id().set_sorted())


def _measure(flows: pl.DataFrame) -> pl.DataFrame:
    # Chance and the sensor's timeouts cut a held connection into flows. So that neither shows,
    # it is described as if it had been cut into whole hours.
    is_held, seconds = pl.col("is_held"), pl.col("seconds").cast(pl.Float64)
    hours = seconds.sum().over("channel") / 3_600

    def per_flow(name: str) -> pl.Expr:
        count = pl.col(name).cast(pl.Float64).clip(1)
        return pl.when(is_held).then(count.sum().over("channel") / hours).otherwise(count)

    flows = flows.with_columns(is_held=_IS_HELD.over("channel"))
    flows = flows.with_columns(
        packets=per_flow("packets"),
        bytes=per_flow("bytes"),
        length=pl.when(is_held).then(3_600).otherwise(seconds.clip(INSTANT_SECONDS)),
        interval=pl.when(is_held).then(3_600).otherwise(pl.col("gap").clip(INSTANT_SECONDS)),
    )
    return flows.with_columns(
        # The pace comes from each flow's gap, not from counts in clock hours. So it does not
        # depend on the log's length, and its spread is the irregularity of the timing.
        flows_per_hour=(3_600 / pl.col("interval")).log(),
        packets_per_flow=pl.col("packets").log(),
        bytes_per_packet=(pl.col("bytes") / pl.col("packets")).log(),
        bytes_per_second=(pl.col("bytes") / pl.col("length")).log(),
    )


def _tabulate(flows: pl.DataFrame) -> pl.DataFrame:
    table = flows.group_by("channel", maintain_order=True).agg(
        pl.col(*KEY, "is_held").first(),
        *(pl.col(m).mean().alias(f"log_{m}_mean") for m in MEASURES),
        *(pl.col(m).std(ddof=0).alias(f"log_{m}_spread") for m in MEASURES),
        flows=pl.len(),
        failed=(~pl.col("answered")).sum(),
        seconds=pl.col("seconds").cast(pl.Float64).sum(),
    )
    paced = paces(flows.select("channel", pl.when(~_IS_CLOCK).then("gap").alias("gap")))
    table = table.join(paced, on="channel", how="left", maintain_order="left")
    long_open = (pl.col("seconds") >= _LASTING_SECONDS) & ~_IS_CLOCK
    lasting = long_open | pl.col("period").is_not_null()
    return table.with_columns(long_open=long_open, lasting=lasting)


def _histograms(flows: pl.DataFrame, n_channels: int) -> np.ndarray:
    shares = np.empty((n_channels, len(MEASURES), N_BINS), dtype=np.float16)
    for position, (measure, (low, high)) in enumerate(_RANGES.items()):
        channel, values = (c.to_numpy() for c in flows.select("channel", measure).drop_nulls())
        edges = np.linspace(np.log(low), np.log(high), N_BINS + 1)[1:-1]
        places = channel.astype(np.int64) * N_BINS + np.searchsorted(edges, values)
        counts = np.bincount(places, minlength=n_channels * N_BINS).reshape(-1, N_BINS)
        shares[:, position] = counts / counts.sum(axis=1, keepdims=True)
    return shares.reshape(n_channels, len(MEASURES) * N_BINS)
