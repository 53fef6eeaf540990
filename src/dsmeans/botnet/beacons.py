"""Hosts that call one server in step. Most are software at work, so they are only worth a look."""

from typing import NamedTuple

import numpy as np
import polars as pl

from dsmeans.botnet.correlation import FLAG_SCORE
from dsmeans.botnet.planes import Planes

_MIN_HOSTS = 3
# Periods within this factor of each other are the same.
_PERIOD_FACTOR = 1.15
# What more hosts run than the larger of these, the site's administrators know about.
_MOST_HOSTS, _MOST_SHARE = 20, 0.05
# After this many calls a beat is beyond doubt, and more add nothing.
_SURE_FLOWS = 100


class Step(NamedTuple):
    score: float  # Under half of FLAG_SCORE.
    period: float
    channels: np.ndarray
    hosts: np.ndarray


def find_steps(planes: Planes, excluded: np.ndarray) -> list[Step]:
    """The groups among the hosts that are not `excluded`, the most notable first."""
    period, server = pl.col("period"), pl.col("server")
    table = planes.channels.table.with_row_index("channel").with_columns(
        server=pl.Series(planes.by_server.labels), excluded=pl.Series(excluded[planes.host_of])
    )
    begins = (server != server.shift()) | (period > _PERIOD_FACTOR * period.shift())
    groups = (
        table.filter(period.is_not_null(), ~pl.col("excluded"))
        .sort("server", "period", "channel")
        .group_by(begins.fill_null(True).cum_sum().alias("group"), maintain_order=True)
        .agg("channel", period.median(), pl.col("flows").median())
        .filter(pl.col("channel").list.len() >= _MIN_HOSTS)
    )
    steps = []
    for _, members, seconds, flows in groups.iter_rows():
        channels = np.sort(members)
        callers = len(planes.by_server.around(channels[0]))
        alike = planes.hosts_of(planes.likeness.twins(channels[0]))
        if max(callers, len(alike)) <= max(_MOST_HOSTS, _MOST_SHARE * len(planes.hosts)):
            # A server that others also visit now and then is likelier to be a real service.
            notability = len(channels) / (callers + 1) * min(flows / _SURE_FLOWS, 1.0)
            score = FLAG_SCORE / 2 * notability
            steps.append(Step(score, seconds, channels, planes.host_of[channels]))
    return sorted(steps, key=lambda step: -step.score)
