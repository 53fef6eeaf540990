"""The merge rule: from the measures of two groups to the odds that they are one cluster.

It is the mean of eight small networks, since one alone is erratic where examples are few.
`benchmarks/fit_merge_rule.py` fits its weights, on generated tables alone.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from dsmeans.clustering.find_k.groups import Groups
from dsmeans.clustering.find_k.measures import Measures
from dsmeans.clustering.find_k.merging import Judge
from dsmeans.clustering.find_k.pieces import Pieces

WEIGHTS = Path(__file__).with_name("rule.npz")
# Real classes lie closer than generated ones. So the odds are cut to a third for two groups that
# each hold this share of the rows.
_CAUTION, _SIZEABLE = np.log(3), 0.03


@dataclass(frozen=True, eq=False)
class Rule:
    bounds: np.ndarray  # (2, measures): the range that it was fitted on
    layers: list[np.ndarray]  # (networks, inputs + 1, outputs) float32, with the biases last

    def judge(self, pieces: Pieces) -> Judge:
        measure, sizeable = Measures(pieces), _SIZEABLE * pieces.rows.sum()

        def judge(groups: Groups, which: np.ndarray) -> np.ndarray:
            odds = self.odds(measure(groups, which))
            odds[:, 0] -= _CAUTION * (groups.rows[groups.ends[which]].min(axis=1) > sizeable)
            return odds

        return judge

    def odds(self, measures: np.ndarray) -> np.ndarray:
        measures = np.minimum(np.maximum(measures, self.bounds[0]), self.bounds[1])
        for at, layer in enumerate(self.layers):
            measures = (np.maximum(measures, 0) if at else measures) @ layer[:, :-1]
            measures += layer[:, -1:]
        return measures.sum(axis=0) / len(measures)


@cache
def fitted_rule() -> Rule:
    with np.load(WEIGHTS) as file:
        bounds, *layers = file.values()
    return Rule(bounds, layers)
