"""Channels worth a look, whether or not anyone is flagged.

A channel's score is its signs times its rarity. The signs are a pace, a long connection, calls
that nobody answers, and a host that attacks. Each covers a part of what the others leave to 1.
"""

import heapq
from typing import NamedTuple

import numpy as np
import polars as pl

from dsmeans.botnet.planes import Planes
from dsmeans.botnet.sharing import Shared

# Nobody reads on past these, at one site.
_MOST_LISTED = 1_000
# What each sign is worth at most. Much honest software keeps a pace or a connection, and little
# goes on calling a server that is gone.
_PACE, _LONG, _UNANSWERED, _ATTACKER, _CONTROL = 0.6, 0.4, 0.5, 0.6, 0.9
# A sign has two thirds of its worth at this sureness of the pace, or this much open connection.
_CLEAR_PACE, _CLEAR_SECONDS = 6, 4 * 3_600
# A score is halved when three times this many peaceful hosts have the channel's like.
_FEW_HOSTS = 5


class Listing(NamedTuple):
    score: float  # 0 to 1.
    channel: int
    here: int  # Other hosts of this site that have its like, or call its server.
    elsewhere: int  # About how many peaceful hosts of other sites have its like.


def rank_channels(
    planes: Planes, shared: Shared, suspects: np.ndarray, controls: np.ndarray
) -> list[Listing]:
    """The most suspect first. `suspects` is a flag for each host, `controls` for each channel."""
    signs = _signs(planes, controls)
    peaceful, servers = ~suspects[planes.host_of], planes.by_server.labels
    # A server's callers are quick to count, and bound the score. Twins are looked for only then.
    n_callers = np.bincount(servers, peaceful)[servers] - peaceful
    bounds = signs * _rarity(n_callers)
    best: list[Listing] = []
    for channel in np.argsort(-bounds, kind="stable")[: np.count_nonzero(bounds)].tolist():
        if len(best) == _MOST_LISTED and best[0].score >= bounds[channel]:
            break
        twins = planes.hosts_of(planes.likeness.twins(channel))
        others = np.union1d(twins, planes.host_of[planes.by_server.around(channel)])
        others = others[others != planes.host_of[channel]]
        ordinary = shared.of_class(planes.classes[channel]).ordinary
        known = float(planes.likeness.rows_like(channel, ordinary)) / shared.n_epochs
        elsewhere = max(round(known) - int(np.count_nonzero(~suspects[twins])), 0)
        score = signs[channel] * _rarity(int(np.count_nonzero(~suspects[others])) + elsewhere)
        push = heapq.heappushpop if len(best) == _MOST_LISTED else heapq.heappush
        push(best, Listing(float(score), channel, len(others), elsewhere))
    return sorted(best, key=lambda listing: (-listing.score, listing.channel))


def _signs(planes: Planes, controls: np.ndarray) -> np.ndarray:
    def growing(amount: pl.Expr) -> pl.Expr:
        return 1 - (-amount).exp()

    attacks = planes.mask(list(planes.attacks))[planes.host_of]
    signs = (
        _PACE * growing(pl.col("sure").fill_null(0) / _CLEAR_PACE),
        _LONG * growing(pl.col("seconds") / _CLEAR_SECONDS) * pl.col("long_open"),
        _UNANSWERED * (2 * pl.col("failed") / pl.col("flows") - 1).clip(0),
        pl.lit(pl.Series(np.where(controls, _CONTROL, _ATTACKER * attacks))),
    )
    doubts = planes.channels.table.select(**{str(i): 1 - sign for i, sign in enumerate(signs)})
    return (1 - doubts.to_numpy().prod(axis=1)) * (planes.lasting | controls)


def _rarity(n_hosts: np.ndarray | int) -> np.ndarray:
    return 1 / np.sqrt(1 + np.asarray(n_hosts) / _FEW_HOSTS)
