"""Merging pieces into clusters, and on past them, by the chance that two groups are one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS
from dsmeans.clustering.find_k.groups import Groups
from dsmeans.clustering.find_k.pieces import LINKS, SHORTEST, Pieces
from dsmeans.kernels.graph import compatible

# For some contacts between groups, (p, 3) log odds: that the two are one cluster, and that the
# smaller and the larger one are scattered noise.
Judge = Callable[[Groups, np.ndarray], np.ndarray]

# In log odds. Sure merges come first, and the others in bands of this width down to the hopeless.
_SURE, _BAND, _HOPELESS = 3.0, 1.5, -4.0
# A group merges only where it has this share of its most links, or more. So it is whole before it
# crosses a neck.
_FIRM = 0.7
# A group that lies this many of its own radii from all others is no scatter, however rare it is.
_ISOLATED = 4.0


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
    groups = Groups(pieces, np.arange(len(pieces.component), dtype=np.int32))
    merging = _Merging(groups, judge)
    within = merging.merge_down_to(0.0)
    merging.drop_strays()
    return Merged(groups.group, within, merging.merge_down_to(_HOPELESS))


class _Merging:
    def __init__(self, groups: Groups, judge: Judge) -> None:
        self._groups, self._judge = groups, judge
        everything = np.arange(len(groups.ends))
        self._odds = judge(groups, everything) if len(everything) else np.empty((0, 3))

    def merge_down_to(self, lowest: float) -> Merges:
        groups, done = self._groups, [(np.empty((0, 2), np.int64), np.empty(0), np.empty(0))]
        while len(self._odds):
            odds = self._odds[:, 0]
            if (best := odds.max()) <= 0:
                best = (odds := self._with_any()).max()
            if not best > lowest:
                break
            at = np.flatnonzero(odds > max(min(best - _BAND, _SURE), lowest))
            ends, links = groups.ends.take(at, axis=0), groups.contacts[at, LINKS]
            most = np.zeros(len(groups.size))
            np.maximum.at(most, ends.ravel(), links.repeat(2))
            # Small groups go first, so that large ones are judged last and whole.
            order = (groups.size[ends[:, 0]] / links).argsort(kind="stable")
            at = at[order[(links >= _FIRM * most[ends[:, 0]])[order]]]
            at = at[compatible(groups.ends.take(at, axis=0), groups.size)]
            pairs = groups.ends.take(at, axis=0)
            done.append((pairs, _chance(odds[at]), groups.rows[pairs[:, 0]]))
            self._rename(pairs[:, 0], pairs[:, 1])
        return Merges(*map(np.concatenate, zip(*done, strict=True)))

    def drop_strays(self) -> None:
        """Leave out the groups that are too small to be clusters, or more likely noise than not."""
        groups, n = self._groups, len(self._groups.size)
        ends = groups.ends.ravel()
        votes = np.bincount(ends, _chance(self._odds[:, 1:]).ravel(), n)
        gap = np.full(n, np.inf)
        np.minimum.at(gap, ends, groups.contacts[:, SHORTEST].repeat(2))
        is_loose = np.exp(2 * gap) < _ISOLATED**2 * groups.merged.spread
        noise = is_loose * votes / np.maximum(np.bincount(ends, None, n), 1)
        is_stray = (groups.rows < MIN_ROWS) | ((1 - noise) * np.exp(-self._surprise()) < 0.5)
        is_stray[groups.rows.argmax()] = False
        if len(strays := np.flatnonzero(is_stray & (groups.size > 0))):
            self._rename(strays, np.full(len(strays), -1))

    def _surprise(self) -> np.ndarray:
        """For each group, minus the log of the chance that it is part of no larger neighbour."""
        smaller = self._groups.ends[:, 0]
        return np.bincount(smaller, np.logaddexp(0, self._odds[:, 0]), len(self._groups.size))

    def _with_any(self) -> np.ndarray:
        """The odds, with each group's likeliest merge given those of any of its merges.

        A scrap between three clusters is likely part of none in particular, and yet no cluster.
        """
        smaller, odds = self._groups.ends[:, 0], self._odds[:, 0]
        best = np.full(len(self._groups.size), -np.inf, odds.dtype)
        np.maximum.at(best, smaller, odds)
        return np.where(odds < best[smaller], odds, np.log(np.expm1(self._surprise()[smaller])))

    def _rename(self, old: np.ndarray, new: np.ndarray) -> None:
        """Merge or drop groups, and judge the contacts that this changes."""
        groups, n = self._groups, len(self._groups.size)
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
        if len(fresh := np.flatnonzero(is_fresh)):
            self._odds[fresh] = self._judge(groups, fresh)


def _chance(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2, dtype=float)) / 2
