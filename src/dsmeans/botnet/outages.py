"""A failure that most hosts share at the same time is the network's, and no attack.

In an outage a host that browses tries many silent addresses, as a scanner does. Two things still
tell them apart: its servers answer at other times, and it tries no more of them than hosts do then.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from dsmeans.botnet.traffic import ANSWERED

# A host is cut off if less than this share of its flows in a minute is answered. Name servers may
# still answer it, while in a file-sharing swarm a third or more of the peers do.
_ANSWERED_SHARE = 0.25
# An outage begins and ends within a minute, and the clocks of sensors differ.
_EDGE_MINUTES = 1
# An hour's servers vary by less than this factor from those of a host's busiest hour.
_HABIT_FACTOR = 2
# A host that was seen only in the outage is given the habits of the busier hosts.
_BUSY_QUANTILE = 0.75
# With no answer in the whole log, this many hosts must fail before it is the network's doing.
_TELLING_HOSTS = 5

_MINUTE = (pl.col("start") // 60).cast(pl.Int64)
Service = tuple[int, int] | None  # A protocol and a port, or all of them.


class Outages:
    def __init__(self, selected: Sequence[pl.DataFrame]) -> None:
        """Takes what `Scope.select` gave."""
        self._selected = selected
        self._habits: dict[Service, tuple[dict[int, int], float]] = {}
        minutes = self._minutes()
        self._up = minutes.filter(~pl.col("down"))["minute"]
        runs = (
            minutes.with_columns(run=pl.col("down").rle_id())
            .filter("down")
            .group_by("run")
            .agg("minute", cut_off=pl.col("failing").explode().n_unique())
        )
        edges = range(-_EDGE_MINUTES, _EDGE_MINUTES + 1)
        down = runs.explode("minute")
        widened = pl.concat(down.with_columns(pl.col("minute") + step) for step in edges)
        self._cut_off = widened.group_by("minute").agg(pl.col("cut_off").max())

    def mark(self, flows: pl.DataFrame) -> pl.DataFrame:
        """Adds to a frame of `traffic.by_hosts` what outages mean for each flow.

        `cut_off`: how many hosts shared the outage in which it failed, or 0. `alive`: it failed
        in one, and its peer answers at other times. `lost`: and that was not this host's alone.
        """
        cut_off = _MINUTE.replace_strict(*self._cut_off, default=0)
        flows = flows.with_columns(cut_off=cut_off * ~pl.col("answered"))
        failed = flows["cut_off"] > 0
        alive = failed & flows["peer"].is_in(self._alive.implode()) if failed.any() else failed
        # What fails one host alone may as well be its server, or its victim.
        return flows.with_columns(alive=alive, lost=alive & (flows["cut_off"] > 1))

    def usual_peers(self, host: int, service: Service) -> float:
        """How many addresses this host may try in an hour of an outage, with nothing amiss."""
        if service not in self._habits:
            self._habits[service] = self._habit(service)
        own, busy = self._habits[service]
        # A log may hold only some minutes without the outage.
        whole_hour = 60 / (self._up // 60).unique_counts().to_numpy().max(initial=1)
        factor = _HABIT_FACTOR * (whole_hour if len(self._up) else 1)
        return float(factor * max(own.get(host, 0), busy))

    def _minutes(self) -> pl.DataFrame:
        """In order: whether most of the active hosts were cut off, and which."""
        # A hash takes half the memory of an address, and a chance of 10⁻¹⁹ does no harm.
        keys = _MINUTE.alias("minute"), pl.col("host").hash()
        lead = (ANSWERED.cast(pl.Float32) - _ANSWERED_SHARE).sum().alias("lead")
        counts = pl.concat(
            flows.filter(~pl.col("inside")).group_by(keys).agg(lead) for flows in self._opened()
        )
        hosts = counts.group_by("minute", "host").agg(fails=pl.col("lead").sum() < 0)
        down, failing = pl.col("fails").mean() > 0.5, pl.col("host").filter("fails")
        return hosts.group_by("minute").agg(down=down, failing=failing).sort("minute")

    def _opened(self) -> Iterator[pl.DataFrame]:
        """The flows of local hosts whose fate shows without pairing them."""
        return (f.filter(~pl.col("inbound"), ANSWERED.is_not_null()) for f in self._selected)

    @cached_property
    def _alive(self) -> pl.Series:
        # Where each direction is a record, a UDP answer is one that comes in.
        answers = ANSWERED.fill_null(pl.col("inbound"))
        return pl.concat(f.filter(answers)["peer"].unique() for f in self._selected).unique()

    def _habit(self, service: Service) -> tuple[dict[int, int], float]:
        """The most peers that each host reached in an hour outside outages, and a busy host's."""
        if len(self._alive):
            counts = ANSWERED & _MINUTE.is_in(self._up.implode())
        else:
            counts = pl.lit(len(self._hosts) >= _TELLING_HOSTS)
        if service:
            counts &= (pl.col("protocol") == service[0]) & (pl.col("port") == service[1])
        visit = "host", (_MINUTE // 60).alias("hour"), pl.col("peer").hash()
        visits = pl.concat(f.filter(counts).select(visit).unique() for f in self._opened())
        hours = visits.group_by("host", "hour").agg(pl.col("peer").n_unique())
        most = dict(hours.group_by("host").agg(pl.col("peer").max()).iter_rows())
        everyone = [most.get(host, 0) for host in self._hosts]
        return most, float(np.quantile(everyone or [0], _BUSY_QUANTILE, method="lower"))

    @cached_property
    def _hosts(self) -> pl.Series:
        return pl.concat(flows["host"].unique() for flows in self._opened()).unique()
