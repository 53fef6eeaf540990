"""Merging pieces into clusters, and on past them, by the chance that two groups are one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.find_k.measures import Groups
from dsmeans.clustering.find_k.pieces import LINKS, MIN_PIECE_ROWS, Pieces
from dsmeans.kernels.graph import compatible

# For some contacts between groups, (p, 3) log odds: that the two are one cluster, and that the
# smaller and the larger one are scattered noise.
Judge = Callable[[Groups, np.ndarray], np.ndarray]

# In log odds. Sure merges come first, and the others in bands of this width down to the hopeless.
_SURE, _BAND, _HOPELESS = 4.0, 1.25, -5.0
# A contact's hold is the log of its links, plus this share of its odds. A group merges only where
# that is within so much of its firmest, and so is whole before it crosses a neck.
_ODDS_IN_HOLD, _SLACK = 0.1, 0.3


class Merges(NamedTuple):
    """In the order made. Groups go by the name of one of their pieces."""

    pairs: np.ndarray  # (n, 2) absorbed and kept
    chances: np.ndarray  # (n,) that they are one cluster
    rows: np.ndarray  # (n,) of the absorbed group


class Merged(NamedTuple):
    cluster: np.ndarray  # of each piece, or -1 for strays
    within: Merges  # those that made the clusters
    beyond: Merges  # those that would follow


def merge_pieces(pieces: Pieces, judge: Judge) -> Merged:
    merging = _Merging(Groups(pieces), judge)
    within = merging.merge_down_to(0.0)
    merging.drop_strays()
    return Merged(merging.groups.group, within, merging.merge_down_to(_HOPELESS))


def _chance(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2, dtype=float)) / 2


class _Merging:
    def __init__(self, groups: Groups, judge: Judge) -> None:
        self.groups, self._judge = groups, judge
        self._odds = judge(groups, np.arange(len(groups.ends)))

    def merge_down_to(self, lowest: float) -> Merges:
        groups, done = self.groups, [Merges(np.empty((0, 2), np.int64), np.empty(0), np.empty(0))]
        while (best := self._odds[:, 0].max(initial=-np.inf)) > lowest:
            at = np.flatnonzero(self._odds[:, 0] > max(min(best - _BAND, _SURE), lowest))
            ends = groups.ends.take(at, axis=0)
            hold = np.log(groups.contacts[at, LINKS] + 1) + _ODDS_IN_HOLD * self._odds[at, 0]
            firmest = np.full(len(groups.size), -np.inf)
            np.maximum.at(firmest, ends.ravel(), hold.repeat(2))
            is_firm = hold >= firmest[ends[:, 0]] - _SLACK
            # Small groups go first, so that large ones are judged last and whole.
            urgency = hold - np.log(groups.size[ends[:, 0]])
            at = at[is_firm][(-urgency[is_firm]).argsort(kind="stable")]
            at = at[compatible(groups.ends.take(at, axis=0), groups.size)]
            pairs = groups.ends.take(at, axis=0)
            done.append(Merges(pairs, _chance(self._odds[at, 0]), groups.rows[pairs[:, 0]]))
            self._rename(*pairs.T)
        return Merges(*map(np.concatenate, zip(*done, strict=True)))

    def drop_strays(self) -> None:
        """Leave out the groups that are too small to be clusters, or more likely noise than not."""
        groups, n = self.groups, len(self.groups.size)
        chance, ends = _chance(self._odds), groups.ends.ravel()
        noise = np.bincount(ends, chance[:, 1:].ravel(), n) / np.maximum(
            np.bincount(ends, None, n), 1
        )
        # A scrap between clusters may be part of any one of them.
        apart = np.exp(-np.bincount(groups.ends[:, 0], np.logaddexp(0, self._odds[:, 0]), n))
        is_stray = (groups.rows < MIN_PIECE_ROWS) | ((1 - noise) * apart < 0.5)
        is_stray[groups.rows.argmax()] = False
        if len(strays := np.flatnonzero(is_stray & (groups.size > 0))):
            self._rename(strays, np.full(len(strays), -1))

    def _rename(self, old: np.ndarray, new: np.ndarray) -> None:
        """Merge or drop groups, and judge the contacts that this changes."""
        groups, n = self.groups, len(self.groups.size)
        renamed, stale = np.arange(n, dtype=np.int32), np.zeros(n, bool)
        renamed[old], stale[new[new >= 0]] = new, True
        is_touched = stale.copy()
        is_touched[old] = True
        kept = self._odds[~(is_touched[groups.ends[:, 0]] | is_touched[groups.ends[:, 1]])]
        groups.regroup(renamed, stale)
        # Contacts keep their order, so the verdicts on untouched ones line up.
        is_fresh = stale[groups.ends[:, 0]] | stale[groups.ends[:, 1]]
        self._odds = np.empty((len(is_fresh), 3))
        self._odds[~is_fresh] = kept
        if is_fresh.any():
            self._odds[is_fresh] = self._judge(groups, np.flatnonzero(is_fresh))
