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

# In log odds. Sure merges come first, and the others in bands of this width down to the hopeless,
# whose chances no longer tell which is the better merge.
SURE, _BAND, _HOPELESS = 3.0, 1.5, -1.5
# A group merges only where it has this share of its most links, or more. So it is whole before it
# crosses a neck.
_FIRM = 0.7
# So few contacts cost less to judge than to choose among.
_FEW_CONTACTS = 64
# A verdict stands until the two groups and their links have together grown by this factor.
_GROWTH = 1.25
# A group that lies this many of its own radii from all others is no scatter, however rare it is.
_ISOLATED = 4.0
# A scrap has less than this share of the rows of an average cluster.
SCRAP = 0.2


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
        # For each contact, the verdict or NaN, and how much it weighed when it was judged.
        self._odds, self._basis = np.full((len(groups.ends), 3), np.nan), np.zeros(len(groups.ends))

    def merge_down_to(self, lowest: float) -> Merges:
        groups, done = self._groups, [(np.empty((0, 2), np.int64), np.empty(0), np.empty(0))]
        while len(groups.ends):
            odds = self._next_odds()
            if not (best := np.fmax.reduce(odds)) > lowest:
                break
            at = self._firm(odds > max(min(best - _BAND, SURE), lowest))
            # Small groups go first, so that large ones are judged last and whole.
            lightness = groups.size[groups.ends[at, 0]] / groups.contacts[at, LINKS]
            at = at[lightness.argsort(kind="stable")]
            at = at[compatible(groups.ends.take(at, axis=0), groups.size)]
            pairs = groups.ends.take(at, axis=0)
            done.append((pairs, _chance(odds[at]), groups.rows[pairs[:, 0]]))
            self._rename(pairs[:, 0], pairs[:, 1])
        return Merges(*map(np.concatenate, zip(*done, strict=True)))

    def _next_odds(self) -> np.ndarray:
        """Most contacts vanish in sure merges, so only the firm are judged while there are such."""
        odds = self._odds[:, 0]
        if np.count_nonzero(is_open := np.isnan(odds)) > _FEW_CONTACTS:
            firm = self._firm(is_open | (odds > SURE))
            self._ask(firm[is_open[firm]])
            if (odds > SURE).any():
                return odds
        self._ask(np.flatnonzero(np.isnan(odds)))
        return odds if odds.max() > 0 else self._with_any()

    def _ask(self, which: np.ndarray) -> None:
        if len(which):
            self._odds[which] = self._judge(self._groups, which)
            self._basis[which] = self._groups.weight_of_contacts()[which]

    def _firm(self, is_among: np.ndarray) -> np.ndarray:
        """Of some contacts, those at which the smaller group has about its most links."""
        at, most = np.flatnonzero(is_among), np.zeros(len(self._groups.size))
        ends, links = self._groups.ends.take(at, axis=0), self._groups.contacts[at, LINKS]
        np.maximum.at(most, ends.ravel(), links.repeat(2))
        return at[links >= _FIRM * most[ends[:, 0]]]

    def drop_strays(self) -> None:
        """Leave out the groups that are too small to be clusters, or more likely noise than not."""
        groups, n = self._groups, len(self._groups.size)
        ends = groups.ends.ravel()
        votes = np.bincount(ends, _chance(self._odds[:, 1:]).ravel(), n)
        is_loose = np.exp(2 * groups.least(SHORTEST)) < _ISOLATED**2 * groups.merged.spread
        noise = is_loose * votes / np.maximum(np.bincount(ends, None, n), 1)
        # To drop a scrap wrongly moves few rows, and to keep one wrongly changes K.
        is_enough = groups.rows >= MIN_ROWS
        is_scrap = groups.rows * is_enough.sum() < SCRAP * groups.rows.sum()
        is_cluster = (1 - noise) * np.exp(-self._surprise()) >= np.where(is_scrap, 3 / 4, 1 / 2)
        is_stray = ~(is_enough & is_cluster)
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
        """Merge or drop groups, and forget the verdicts that this outdates."""
        groups, n = self._groups, len(self._groups.size)
        renamed, stale = np.arange(n, dtype=np.int32), np.zeros(n, bool)
        renamed[old], stale[new[new >= 0]] = new, True
        before = groups.ends @ (n, 1)
        groups.regroup(renamed, stale)
        order, after = before.argsort(), groups.ends @ (n, 1)
        at = order.take(before.searchsorted(after, sorter=order), mode="clip")
        self._odds, self._basis = (
            self._odds.take(at, axis=0),
            self._basis[at] * (before[at] == after),
        )
        self._odds[groups.weight_of_contacts() > _GROWTH * self._basis] = np.nan


def _chance(odds: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(odds / 2, dtype=float)) / 2
