"""The merge rule: from the measures of two groups to the odds that they are one cluster.

It is the mean of six small networks, since one alone is erratic where examples are few.
`benchmarks/fit_merge_rule.py` fits its weights, on generated tables alone.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS
from dsmeans.clustering.find_k.groups import Groups
from dsmeans.clustering.find_k.measures import Measures
from dsmeans.clustering.find_k.merging import Judge
from dsmeans.clustering.find_k.pieces import SHORTEST, Pieces

WEIGHTS = Path(__file__).with_name("rule.npz")
# Real classes lie closer than generated ones. So the odds are halved for two groups that each hold
# this share of the rows.
_CAUTION, _SIZEABLE = np.log(2), 0.03
# Groups with a gap of this many times their radii together are apart, whatever the networks say.
_PLAINLY_APART = 5.0
# So is a group that many times tighter than the other, with this share of all rows, if it lies this
# many of the other's radii from its centre.
_FLOOD, _BULK = 0.1, 1.5


@dataclass(frozen=True, eq=False)
class Rule:
    bounds: np.ndarray  # (2, measures): the range that it was fitted on
    layers: list[np.ndarray]  # (networks, inputs + 1, outputs) float32, with the biases last

    def judge(self, pieces: Pieces) -> Judge:
        measure, n_rows = Measures(pieces), pieces.rows.sum()

        def judge(groups: Groups, which: np.ndarray) -> np.ndarray:
            odds, ends = self.odds(measure(groups, which)), groups.ends[which].T
            shares = groups.rows[ends] / n_rows
            is_apart = _are_far_apart(groups, which)
            if (are_sizeable := shares.min(axis=0) > _SIZEABLE).any():
                odds[:, 0] -= _CAUTION * are_sizeable
                is_apart |= are_sizeable & _is_flood_beside(groups, ends, shares)
            odds[is_apart, 0] = -10
            return odds

        return judge

    def odds(self, measures: np.ndarray) -> np.ndarray:
        measures = np.minimum(np.maximum(measures, self.bounds[0]), self.bounds[1])
        for at, layer in enumerate(self.layers):
            measures = (np.maximum(measures, 0) if at else measures) @ layer[:, :-1]
            measures += layer[:, -1:]
        return measures.sum(axis=0) / len(measures)


def _are_far_apart(groups: Groups, which: np.ndarray) -> np.ndarray:
    ends, gap = groups.ends[which].T, np.exp(groups.contacts[which, SHORTEST])
    radii = np.sqrt(groups.merged.spread)[ends].sum(axis=0)
    return (gap > _PLAINLY_APART * radii) & (groups.size[ends[0]] >= MIN_ROWS)


def _is_flood_beside(groups: Groups, ends: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Whether one group is very many like rows, outside the bulk of the other.

    Repeats are no evidence, so the networks see next to nothing of such a group.
    """
    spread, (a, b) = groups.merged.spread[ends], groups.merged.mean[ends]
    own = np.maximum(spread - groups.pieces.blur.sum(), 0)
    # The end of a flat column is tight too, but it has its share of the cells.
    is_piled = shares > _PLAINLY_APART * groups.levels.count[ends] / len(groups.pieces.cells)
    is_flood = is_piled & (shares > _FLOOD) & (_PLAINLY_APART**2 * own < own[::-1])
    return is_flood.any(axis=0) & (((a - b) ** 2).sum(axis=1) > _BULK**2 * spread.max(axis=0))


@cache
def fitted_rule() -> Rule:
    with np.load(WEIGHTS) as file:
        bounds, *layers = file.values()
    return Rule(bounds, layers)
