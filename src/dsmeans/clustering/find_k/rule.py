"""The merge rule: from the measures of two groups to the odds that they are one cluster.

It is the mean of eight small networks, since one alone is erratic where examples are few.
`benchmarks/fit_merge_rule.py` fits its weights, on generated tables alone.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS
from dsmeans.clustering.find_k.groups import Groups
from dsmeans.clustering.find_k.measures import Measures
from dsmeans.clustering.find_k.merging import SURE, Judge
from dsmeans.clustering.find_k.pieces import SHORTEST, Pieces

WEIGHTS = Path(__file__).with_name("rule.npz")
# Real classes lie closer than generated ones. So the odds are cut to a third for two groups that
# each hold this share of the rows, and by less if they hold nearly all, as halves of a cloud do.
_CAUTION, _SIZEABLE = np.log(3), 0.03
# Groups with a gap of this many times their radii together are apart, whatever the networks say.
_PLAINLY_APART = 5.0


@dataclass(frozen=True, eq=False)
class Rule:
    bounds: np.ndarray  # (2, measures): the range that it was fitted on
    layers: list[np.ndarray]  # (networks, inputs + 1, outputs) float32, with the biases last

    def judge(self, pieces: Pieces) -> Judge:
        measure, n_rows = Measures(pieces), pieces.rows.sum()

        def judge(groups: Groups, which: np.ndarray) -> np.ndarray:
            odds = self.odds(measure(groups, which))
            shares = groups.rows[groups.ends[which]] / n_rows
            caution = np.where(shares.sum(axis=1) > 0.9, _CAUTION / 2, _CAUTION)
            odds[:, 0] -= caution * (shares.min(axis=1) > _SIZEABLE)
            odds[_are_plainly_apart(groups, which), 0] = -10
            return odds

        return judge

    def odds(self, measures: np.ndarray) -> np.ndarray:
        measures = np.minimum(np.maximum(measures, self.bounds[0]), self.bounds[1])
        odds = self._sum(slice(1), measures)
        # Most merges are so plain that one network will do.
        if len(at := np.flatnonzero(odds[:, 0] < 2 * SURE)):
            odds[at] = (odds[at] + self._sum(slice(1, None), measures[at])) / len(self.layers[0])
        return odds

    def _sum(self, networks: slice, measures: np.ndarray) -> np.ndarray:
        for at, layer in enumerate(self.layers):
            measures = (np.maximum(measures, 0) if at else measures) @ layer[networks, :-1]
            measures += layer[networks, -1:]
        return measures.sum(axis=0)


def _are_plainly_apart(groups: Groups, which: np.ndarray) -> np.ndarray:
    ends, gap = groups.ends[which].T, np.exp(groups.contacts[which, SHORTEST])
    radii = np.sqrt(groups.merged.spread[ends]).sum(axis=0)
    return (gap > _PLAINLY_APART * radii) & (groups.in_columns.count[ends[0]] >= MIN_ROWS)


@cache
def fitted_rule() -> Rule:
    with np.load(WEIGHTS) as file:
        bounds, *layers = file.values()
    return Rule(bounds, layers)
