"""Hosts that talk as attackers do, here or elsewhere: quiet bots, and bots that are alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dsmeans.botnet.channels import COLUMNS
from dsmeans.botnet.correlation import FLAG_SCORE
from dsmeans.botnet.planes import Planes
from dsmeans.clustering.cells import Cells

# The strata of a consortium's rows: the lasting channels of suspects, and those of other hosts.
ORDINARY, SUSPECT = 0, 1

# One or two suspects may talk like another host by chance. A shared server says more.
_MIN_SUSPECTS, _MIN_CALLERS = 3, 2
# A host is flagged if this share of all known hosts that talk like it are suspects.
_FLAG_SHARE = 0.5
_NOTHING = Cells.empty(len(COLUMNS))


@dataclass(frozen=True)
class Shared:
    """What a site knows from its consortium: the cells of all sites, its own among them."""

    ordinary: Cells = _NOTHING
    suspect: Cells = _NOTHING
    n_epochs: int = 1  # A channel is a row in each of them.

    @classmethod
    def of(cls, window: Callable[..., Cells], n_epochs: int = 1) -> "Shared":
        """`window` is the site's `window_cells`."""
        # On a node cells may arrive between two reads. The suspects' without the others would
        # overstate the evidence, so they are read first.
        suspect, every = window(stratum=1), window()
        return cls(every.take(~np.isin(every.mean[:, 2], suspect.mean[:, 2])), suspect, n_epochs)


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
    here = likeness.support(Cells.from_rows(planes.channels.rows[controls]))
    # The consortium's cells hold this site's rows too, once they are released.
    support = np.maximum(here, likeness.support(shared.suspect))
    for channel in np.flatnonzero(candidates & (support >= _MIN_SUSPECTS)).tolist():
        twins = likeness.twins(channel)
        bots = twins[controls[twins]]
        if _is_look_alike(planes, channel, bots, controls):
            continue
        n_here = np.count_nonzero(peaceful[planes.hosts_of(twins)])
        known = likeness.rows_like(channel, shared.ordinary)
        share = support[channel] / (support[channel] + max(n_here, known))
        yield Match(float(share), channel, planes.hosts_of(bots))


def _is_look_alike(planes: Planes, channel: int, bots: np.ndarray, controls: np.ndarray) -> bool:
    """Whether the botnet is at this site too, and this channel leads somewhere else."""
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
