"""One hierarchy, which gives the default K, any K that is asked for, and the runners-up."""

from typing import NamedTuple, Self

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.ward import MergeTree
from dsmeans.kernels.graph import join_while_light

# Runners-up are listed down to this chance.
_LEAST_CHANCE = 0.01


class Tree(NamedTuple):
    """The order in which n leaves join, from the surest join to the least likely."""

    joins: np.ndarray  # (n - 1, 2) a leaf on each side
    chances: np.ndarray  # (n - 1,) that the two sides are one cluster, or NaN if nothing says

    @classmethod
    def completed(
        cls, leaves: Cells, joins: np.ndarray | None = None, chances: np.ndarray | None = None
    ) -> Self:
        """Some first `joins` of scaled leaves, and then Ward's, which have no chance."""
        joins = np.empty((0, 2), np.int64) if joins is None else joins
        group = connected(joins, len(leaves))
        some = np.zeros(len(leaves) - len(joins), np.int64)
        some[group] = np.arange(len(leaves))
        rest = some[MergeTree.of(leaves.merge(group)).pairs]
        if chances is None:
            return cls(np.concatenate([joins, rest]), np.full(len(leaves) - 1, np.nan))
        return cls(np.concatenate([joins, rest]), np.append(chances, np.zeros(len(rest))))

    @property
    def n_leaves(self) -> int:
        return len(self.joins) + 1

    def cut(self, n_groups: int) -> np.ndarray:
        """Each leaf's group, when only `n_groups` are left."""
        return connected(self.joins[: max(0, self.n_leaves - n_groups)], self.n_leaves)


def runners_up(k: int, splits: np.ndarray, merges: np.ndarray) -> tuple[tuple[int, float], ...]:
    """Numbers of clusters around k with their chances, the likeliest first.

    Each of `splits` is the chance of one more cluster, and each of `merges` of one fewer. Doubts
    about one table have one cause, so a less likely change comes only with the likelier ones.
    """
    at_least = np.sort(splits)[::-1], np.minimum.accumulate(merges)
    more, fewer = (-np.diff(own, prepend=1, append=0) for own in at_least)
    chances = np.convolve(more, fewer[::-1])
    order = np.argsort(-chances, kind="stable")
    likely = order[: max(1, np.count_nonzero(chances >= _LEAST_CHANCE))].tolist()
    return tuple((k - len(merges) + n, round(float(chances[n]), 4)) for n in likely)


def connected(pairs: np.ndarray, n: int) -> np.ndarray:
    """For each of n nodes, the group that `pairs` join it to."""
    return renumber(join_while_light(np.ascontiguousarray(pairs, np.int64), np.zeros(n)))
