"""A column whose values lie in many clumps, like the teeth of a comb, beside columns of noise.

Under its standard deviation the clusters would be slices, too thin and too close for any later
step to see. So such a column is measured by the width of its teeth.
"""

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.scores import Scorer
from dsmeans.clustering.find_k.ward import MergeTree

# Fewer cells show teeth by chance.
_MIN_CELLS = 200
# The mean log of the narrow spacings less that of the wide is -0.27 ± 0.06 under a smooth density.
_NARROW, _WIDE = 2, 64
_UNEVEN = -0.36
# Teeth are merged from this many bins, which span twice the width of the values looked at.
_BINS = 512
# Two teeth need no help: the scale discounts their gap.
_MIN_TEETH = 3
# This share of the teeth, by rows, are so many deviations apart. Pieces of a flat density are 3.5.
_MOST, _APART = 0.75, 4.5
# A column of noise keeps all its variance between neighbours on the comb, give or take 0.07. This
# is the most that it may lose, and that several may lose on average times the root of their number.
_CHANCE_LOSS = 0.3
# Deviations of a tooth in one unit of the column. This is enough, and mutes the others less.
_SLACK = 2.0
# The most uneven columns are the only ones looked at.
_MAX_COMBS = 3


def tooth_variances(cells: Cells, picked: Cells, values: np.ndarray) -> dict[int, float]:
    """For each such column, the variance that it is to be measured by.

    `values` (d, n) are the means of the `picked` cells, sorted and without their tails.
    """
    if len(cells) < _MIN_CELLS or cells.n_columns == 1:
        return {}
    narrow, wide = ((values[:, s:] - values[:, :-s]) / s for s in (_NARROW, _WIDE))
    with np.errstate(divide="ignore", invalid="ignore"):  # repeated values give no finite answer
        evenness = np.log(narrow).mean(axis=1) - np.log(wide).mean(axis=1)
    uneven = np.flatnonzero((evenness < _UNEVEN) & (evenness > -np.inf))
    found = {}
    for j in uneven[evenness[uneven].argsort()[:_MAX_COMBS]].tolist():
        if not _is_alone(picked, j):
            break
        if variance := _tooth_variance(cells, j, values[j]):
            found[j] = _SLACK**2 * variance
    return found


def _is_alone(picked: Cells, j: int) -> bool:
    """Whether no other column goes with column j. One that did would show the clusters too."""
    ordered = picked.mean.take(picked.mean[:, j].argsort(), axis=0)
    steps = ordered[1:] - ordered[:-1]
    between, whole = np.einsum("ij,ij->j", steps, steps) / (2 * len(steps)), ordered.var(axis=0)
    losses = 1 - np.divide(between, whole, out=np.ones(len(whole)), where=whole > 0)
    losses[j] = 0
    return bool(max(losses.max(), losses.sum() / np.sqrt(len(losses) - 1)) < _CHANCE_LOSS)


def _tooth_variance(cells: Cells, j: int, values: np.ndarray) -> float:
    """0 unless the round Gaussians that BIC sees in the column are enough, and well apart."""
    column = Cells(cells.count, cells.mean[:, [j]], cells.variance[:, [j]])
    place = (column.mean[:, 0] - values[0]) / (values[-1] - values[0]) / 2 + 0.25
    bins = column.merge(renumber(np.where((place > 0) & (place < 1), place * _BINS, -1)))
    tree = MergeTree.of(bins)
    k = 1 + int(Scorer(bins, "bic")(bins, tree)[::-1][: len(bins) // 2 + 1].argmax())
    if k < _MIN_TEETH:
        return 0.0
    teeth = bins.merge(renumber(tree.cut(k)))
    variance = teeth.spread
    apart = np.diff(teeth.mean[:, 0]) ** 2 > _APART**2 * (variance[1:] + variance[:-1]) / 2
    rows = np.minimum(teeth.count[1:], teeth.count[:-1])
    is_comb = rows @ apart > _MOST * rows.sum()
    return float(teeth.count @ variance / teeth.n_rows) if is_comb else 0.0
