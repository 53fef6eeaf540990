"""BotMiner's cross-plane correlation: hosts that attack alike and also talk alike are a botnet.

For a host with activity clusters A and communication clusters C,

    score = Σ w(Aᵢ) w(Aⱼ) J(Aᵢ, Aⱼ)  +  Σ w(Aᵢ) max over C of c J(Aᵢ, C)  +  a little for each Aᵢ

with one i for each kind of attack, J the Jaccard overlap of two sets of hosts, and c a confidence.
BotMiner sums over C. Taking the best instead keeps a score from growing with the number of
clusters, and lets coarse and fine ones compete.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from dsmeans.botnet.activity import Attack
from dsmeans.botnet.planes import Planes

# Reached by a strong attack with a lasting channel that at most one other host shares, or by a
# weak one when two hosts share such a channel or three share any. No attack reaches it by itself.
FLAG_SCORE = 0.27
_STRONG, _WEAK = 1.0, 0.4
# Ranks a host that attacks above one that does not, all else being equal.
_ATTACK_SCORE = 0.05
# Bounds the work for a busy host. Lasting channels, then those of many flows, come first.
_MOST_CHANNELS = 64
# What more than half of the peaceful hosts do is ordinary, if they are at least this many.
_ORDINARY_HOSTS = 5
# Channels that fit about as well as a host's best are all taken for its control traffic.
_CONTROL_SHARE = 0.9
# A bot may have a quiet companion, and one host beside them that happens to talk alike.
_MOST_PEACEFUL = 0.7


class Overlap(NamedTuple):
    """The best fit between an activity cluster and the hosts that have channels like this one."""

    score: float
    channel: int
    attackers: np.ndarray  # The hosts that are in both.
    n_talkers: int


class Correlation(NamedTuple):
    score: float
    best: Overlap | None
    controls: list[int]  # Its lasting channels that others of its botnet have too.


class _Talkers(NamedTuple):
    channel: int
    hosts: np.ndarray  # A flag for each host.
    complete: bool  # Whether it holds every host that talks alike, to whatever server.


class Correlator:
    def __init__(self, planes: Planes) -> None:
        self._planes = planes
        self._flows = planes.channels.table["flows"].to_numpy().astype(np.int64)
        self._peaceful = ~planes.mask(list(planes.attacks))
        self._ordinary = max(_ORDINARY_HOSTS, int(self._peaceful.sum()) // 2 + 1)
        members: dict[Any, set[int]] = {}
        for host, attacks in planes.attacks.items():
            for attack in attacks:
                members.setdefault(attack.aim, set()).add(host)
        self._members = {aim: np.array(sorted(hosts)) for aim, hosts in members.items()}

    def correlate(self, host: int) -> Correlation:
        kinds: dict[str, list[Attack]] = {}
        for attack in self._planes.attacks[host]:
            kinds.setdefault(attack.kind, []).append(attack)
        score = sum(self._between(a, b) for a, b in combinations(kinds.values(), 2))
        talkers = [t for channel in self._channels(host) for t in self._talkers(channel)]
        overlaps = []
        for attacks in kinds.values():
            found = [o for attack in attacks for o in self._overlaps(host, attack, talkers)]
            score += max((overlap.score for overlap in found), default=0.0)
            score += _ATTACK_SCORE * max(map(_weight, attacks))
            overlaps += found
        controls = self._controls(overlaps) if score >= FLAG_SCORE else []
        # A bot runs honest software too, and may be the only host here that does.
        telling = [overlap for overlap in overlaps if overlap.channel in controls]
        best = max(telling or overlaps, key=lambda overlap: overlap.score, default=None)
        return Correlation(score, best, controls)

    def rare_channels(self, host: int) -> list[int]:
        """Those of an attacker's lasting channels whose like few peaceful hosts here have."""
        planes, rare = self._planes, []
        for channel in filter(planes.lasting.__getitem__, self._channels(host)):
            twins = planes.mask(planes.hosts_like(channel))
            if self._is_rare(twins) and self._peaceful[twins].mean() <= _MOST_PEACEFUL:
                rare.append(channel)
        return rare

    def _between(self, one_kind: list[Attack], another: list[Attack]) -> float:
        def overlap(a: Attack, b: Attack) -> float:
            first, second = self._members[a.aim], self._members[b.aim]
            both = len(np.intersect1d(first, second, assume_unique=True))
            return _weight(a) * _weight(b) * both / (len(first) + len(second) - both)

        return max(overlap(a, b) for a in one_kind for b in another)

    def _channels(self, host: int) -> list[int]:
        own = self._planes.by_host.members(host)
        order = np.lexsort((-self._flows[own], ~self._planes.lasting[own]))
        return own[order[:_MOST_CHANNELS]].tolist()

    def _talkers(self, channel: int) -> Iterator[_Talkers]:
        """A channel's communication clusters.

        Each found cluster is joined by the channel's twins, so that too fine a clustering parts
        no botnet. The server's callers and the twins also stand alone, so that too coarse a one
        drowns none.
        """
        planes = self._planes
        callers = planes.mask(planes.host_of[planes.by_server.around(channel)])
        alike = planes.likeness.twins(channel)
        twins = planes.mask(planes.host_of[alike])
        on_port = planes.mask(planes.host_of[alike[planes.ports[alike] == planes.ports[channel]]])
        for hosts in (callers, callers | on_port):
            if self._is_rare(hosts):
                yield _Talkers(channel, hosts, complete=False)
        if not self._is_rare(twins):
            return
        clusters = [planes.clusters.coarse(channel), planes.clusters.fine(channel)]
        for others in (callers, *(planes.mask(planes.host_of[c]) for c in clusters)):
            if self._is_rare(hosts := twins | callers | others):
                yield _Talkers(channel, hosts, complete=True)

    def _is_rare(self, hosts: np.ndarray) -> bool:
        return bool(np.count_nonzero(hosts & self._peaceful) < self._ordinary)

    def _overlaps(self, host: int, attack: Attack, talkers: list[_Talkers]) -> Iterator[Overlap]:
        cluster, alone = self._members[attack.aim], np.array([host])
        for channel, hosts, complete in talkers:
            n_talkers, lasting = int(np.count_nonzero(hosts)), bool(self._planes.lasting[channel])
            # A host also counts alone, so that unrelated attackers cannot clear it.
            for members in (cluster, alone):
                both = members[hosts[members]]
                # Nearly every host has some server to itself, which says nothing.
                witnesses = len(both) + lasting if complete or len(both) > 1 else 1
                if witnesses > 1:
                    jaccard = len(both) / (len(members) + n_talkers - len(both))
                    score = _weight(attack) * (1 - 1 / witnesses) * jaccard
                    yield Overlap(score, channel, both, n_talkers)

    def _controls(self, overlaps: list[Overlap]) -> list[int]:
        joint = [o for o in overlaps if len(o.attackers) > 1 and self._planes.lasting[o.channel]]
        best = max((overlap.score for overlap in joint), default=0.0)
        least = max(_CONTROL_SHARE * best, FLAG_SCORE - _ATTACK_SCORE)
        return sorted({overlap.channel for overlap in joint if overlap.score >= least})


def _weight(attack: Attack) -> float:
    return _STRONG if attack.strong else _WEAK
