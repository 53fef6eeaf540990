"""Hosts that talk as attackers do, here or elsewhere: quiet bots, and bots that are alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dsmeans.botnet.correlation import FLAG_SCORE
from dsmeans.botnet.planes import Planes
from dsmeans.botnet.sharing import Shared

# One or two suspects' channels may be like another by chance. A shared server says more.
_MIN_TWINS, _MIN_CALLERS = 3, 2
# A host is flagged if this share of all known hosts that talk like it are suspects. Many of the
# others may be quiet bots, as it is. With honest software the share is that of all hosts: tiny.
_FLAG_SHARE = 1 / 3
# Every wide cell holds a sliver of a row like any channel. Less than this is no evidence.
_SLIVER = 0.1
# Bounds the memory of comparing channels with cells.
_AT_ONCE = 256


class Match(NamedTuple):
    share: float  # Of the known hosts that have this channel's like, the share that are suspects.
    channel: int
    hosts: np.ndarray  # The flagged hosts of this site that have one.

    @property
    def score(self) -> float:
        return FLAG_SCORE * self.share / _FLAG_SHARE


def find_matches(planes: Planes, controls: np.ndarray, shared: Shared) -> dict[int, Match]:
    """The best match of each host that has none of the `controls`, a flag for each channel."""
    candidates = planes.lasting & ~planes.mask(planes.host_of[controls])[planes.host_of]
    found = [
        *_by_behaviour(planes, candidates, controls, shared),
        *_by_server(planes, candidates, controls),
    ]
    # Below half the limit, the behaviour is ordinary and the flagged hosts merely have it too.
    telling = (match for match in found if match.share > _FLAG_SHARE / 2)
    return {int(planes.host_of[m.channel]): m for m in sorted(telling, key=lambda m: m.share)}


def _by_behaviour(
    planes: Planes, candidates: np.ndarray, controls: np.ndarray, shared: Shared
) -> Iterator[Match]:
    likeness, peaceful = planes.likeness, ~planes.mask(list(planes.attacks))
    pooled, n_twins = np.zeros((2, len(candidates)))
    for number in np.unique(planes.classes):
        channels = np.flatnonzero(candidates & (planes.classes == number))
        for some in np.array_split(channels, len(channels) // _AT_ONCE + 1):
            pooled[some] = likeness.rows_like(some, shared.of_class(number).suspect)
    for control in np.flatnonzero(controls).tolist():
        n_twins[likeness.twins(control)] += 1
    is_near = (pooled >= _SLIVER) | (n_twins >= _MIN_TWINS)
    for channel in np.flatnonzero(candidates & is_near).tolist():
        twins = likeness.twins(channel)
        bots = twins[controls[twins]]
        if _is_look_alike(planes, channel, bots, controls):
            continue
        # The consortium's cells hold this site's rows too, once they are released.
        hosts, ordinary = planes.hosts_of(bots), shared.of_class(planes.classes[channel]).ordinary
        suspects = max(pooled[channel], len(hosts) * (len(bots) >= _MIN_TWINS))
        here = peaceful[planes.hosts_like(channel)].sum()
        others = max(here, float(likeness.rows_like(channel, ordinary)), _SLIVER)
        yield Match(float(suspects / (suspects + others)), channel, hosts)


def _is_look_alike(planes: Planes, channel: int, bots: np.ndarray, controls: np.ndarray) -> bool:
    """Whether the botnet is at this site too, and this channel is none of its own."""
    # Rows at hand say more than noisy cells: it is at the edge of the botnet's kind, not in it.
    n_on_port = np.count_nonzero(controls & (planes.ports == planes.ports[channel]))
    if 0 < len(bots) < _MIN_TWINS <= n_on_port - len(bots):
        return True
    if len(bots) < _MIN_CALLERS:
        return False
    ports, servers = set(planes.ports[bots]), set(planes.by_server.labels[bots])
    if len(ports) == 1 and planes.ports[channel] not in ports:
        return True
    # One quiet bot may have drawn a spare server, and peer-to-peer bots each have their own.
    callers = planes.by_server.around(channel)
    return 2 * len(servers) <= len(bots) and len(callers) > 1 and not controls[callers].any()


def _by_server(planes: Planes, candidates: np.ndarray, controls: np.ndarray) -> Iterator[Match]:
    """Within a site the server is known, which tells a bot from honest software like it."""
    for server in np.unique(planes.by_server.labels[controls]):
        callers = planes.by_server.members(server)
        hosts = planes.host_of[callers[controls[callers]]]
        if len(hosts) >= _MIN_CALLERS:
            for channel in callers[candidates[callers]].tolist():
                yield Match(len(hosts) / len(callers), channel, hosts)
