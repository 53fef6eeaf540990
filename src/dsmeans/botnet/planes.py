"""Both planes of one site."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl

from dsmeans.botnet.activity import Attack, join_searches, watch
from dsmeans.botnet.channels import Channels, describe
from dsmeans.botnet.clusters import ChannelClusters, Groups
from dsmeans.botnet.likeness import Likeness
from dsmeans.botnet.outages import Outages
from dsmeans.botnet.sharing import classes
from dsmeans.botnet.traffic import by_hosts, gather


class Planes:
    """Hosts and channels are known by their positions in `hosts` and `channels`."""

    def __init__(self, selected: Iterable[pl.DataFrame]) -> None:
        """Takes what `Scope.select` gave."""
        hosts, activities, channels = [], [], []
        frames = gather(selected)
        outages = Outages(frames)
        for flows in map(outages.mark, by_hosts(frames)):
            hosts.append(flows["host"].unique())
            activities.append(watch(flows, outages))
            channels.append(describe(flows, activities[-1].victims))
        self.hosts = pl.concat(hosts).sort()
        self.channels = Channels.concatenate(channels)
        self.host_of = self.hosts.search_sorted(self.channels.table["host"]).to_numpy()
        self.ports = self.channels.table["port"].to_numpy()
        self.classes = classes(self.channels.table)
        self.lasting = self.channels.table["lasting"].to_numpy()

        attacks = [attack for activity in activities for attack in activity.attacks]
        searched = pl.concat(activity.searched for activity in activities)
        position = {address: host for host, address in enumerate(self.hosts)}
        self.attacks: dict[int, list[Attack]] = {}
        for attack in join_searches(attacks, searched):
            self.attacks.setdefault(position[attack.host], []).append(attack)

    @cached_property
    def clusters(self) -> ChannelClusters:
        return ChannelClusters(self.channels)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.channels)

    @cached_property
    def by_host(self) -> Groups:
        return Groups(self.host_of)

    @cached_property
    def by_server(self) -> Groups:
        first = pl.int_range(pl.len()).alias("channel")
        table = self.channels.table.with_columns(first)
        labels = table.select(pl.col("channel").min().over("peer", "protocol", "port"))
        return Groups(labels.to_series().to_numpy())

    def hosts_of(self, channels: np.ndarray) -> np.ndarray:
        return np.unique(self.host_of[channels])

    def hosts_like(self, channel: int) -> np.ndarray:
        """The hosts that have a twin of this channel in its class of service, its own too."""
        twins = self.likeness.twins(channel)
        return self.hosts_of(twins[self.classes[twins] == self.classes[channel]])

    def mask(self, hosts: np.ndarray | list[int]) -> np.ndarray:
        """A set of hosts, as a flag for each."""
        chosen = np.zeros(len(self.hosts), dtype=bool)
        chosen[hosts] = True
        return chosen
