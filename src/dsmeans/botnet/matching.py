"""Quiet bots: hosts that attack nobody yet, but talk as flagged hosts do, here or elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dsmeans.botnet.correlation import FLAG_SCORE
from dsmeans.botnet.planes import Planes
from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model

# One or two channels of flagged hosts may be like another by chance. A shared server says more.
_MIN_MARKED_ROWS, _MIN_MARKED_CALLERS = 3, 2
# A host is flagged if this share of all known channels like its own belongs to flagged hosts.
_FLAG_SHARE = 0.5


class Release(NamedTuple):
    """What one site released."""

    cells: Cells
    marked: Cells  # Those of them that describe the control channels of flagged hosts.


@dataclass(frozen=True)
class Shared:
    """What a site knows from its consortium."""

    model: Model | None = None
    releases: Mapping[str, Release] = field(default_factory=dict)  # Of the other sites.

    @classmethod
    def of(
        cls, site: str, roster: Iterable[str], model: Model | None, window: Callable[..., Cells]
    ) -> "Shared":
        """`window` is the site's `window_cells`."""
        # On a node a digest may arrive between two reads. Marked cells without the others would
        # overstate the evidence, so they are read first.
        marked = {name: window(site=name, marked=True) for name in roster if name != site}
        return cls(model, {name: Release(window(site=name), marked[name]) for name in marked})

    def sites_like(self, planes: Planes, channel: int, *, marked: bool = False) -> int:
        """How many other sites released a channel like this one."""
        cells = (r.marked if marked else r.cells for r in self.releases.values())
        return sum(planes.likeness.rows_like(channel, c) >= 1 for c in cells)


class Match(NamedTuple):
    share: float  # Of the known channels like this one, the share that flagged hosts have.
    channel: int
    hosts: np.ndarray  # The flagged hosts of this site that have one.

    @property
    def score(self) -> float:
        return FLAG_SCORE * self.share / _FLAG_SHARE


def find_matches(
    planes: Planes, flagged: np.ndarray, controls: np.ndarray, shared: Shared
) -> dict[int, Match]:
    """The best match of each host that is not `flagged`. `controls` is a flag for each channel."""
    candidates = planes.lasting & ~flagged[planes.host_of]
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
    releases, rows = shared.releases.values(), planes.channels.rows
    marked = Cells.concatenate([Cells.from_rows(rows[controls]), *(r.marked for r in releases)])
    released = Cells.concatenate([Cells.empty(rows.shape[1]), *(r.cells for r in releases)])
    support = planes.likeness.support(marked)
    for channel in np.flatnonzero(candidates & (support >= _MIN_MARKED_ROWS)).tolist():
        twins = planes.likeness.twins(channel)
        bots = twins[controls[twins]]
        if _is_look_alike(planes, channel, bots, controls):
            continue
        here = len(twins) - len(bots)
        possible = planes.likeness.rows_like(channel, released, surely=False)
        elsewhere = max(possible - (support[channel] - len(bots)), 0)
        # Honest software that is rare is lost in other sites' wide cells. So it is taken to be as
        # common as it is here, at each site that has the bots.
        n_sites = shared.sites_like(planes, channel, marked=True) + bool(len(bots))
        others = max(here + elsewhere, here * n_sites)
        share = float(support[channel] / (support[channel] + others))
        yield Match(share, channel, np.unique(planes.host_of[bots]))


def _is_look_alike(planes: Planes, channel: int, bots: np.ndarray, controls: np.ndarray) -> bool:
    """Whether the botnet is at this site too, and this channel leads somewhere else."""
    if len(bots) < _MIN_MARKED_CALLERS:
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
        if len(hosts) >= _MIN_MARKED_CALLERS:
            for channel in callers[candidates[callers]].tolist():
                yield Match(len(hosts) / len(callers), channel, hosts)
