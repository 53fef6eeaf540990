"""What the merge rule is told about two neighbouring groups. All of it is logs of ratios.

The rule's weights depend on these measures and on their order, so a change here needs a new fit.
"""

import numpy as np

from dsmeans.clustering.cells import MIN_ROWS
from dsmeans.clustering.find_k import pieces as contact
from dsmeans.clustering.find_k.groups import Groups
from dsmeans.clustering.find_k.pieces import Pieces
from dsmeans.kernels import pairs as pair

# Measures are cut off here, where they have long been decisive.
_LIMIT = 9.0
# The measures that are also averaged over X-Means' clusters, to tell what kind of table this is.
_OF_TABLE = [pair.APART, pair.WIDE_DIP, pair.WIDE_ERRORS, pair.TAILS, pair.FLAT_B, pair.OPTIMISM]
_OF_TABLE += [pair.PROFILE + 4]
# Among the measures of one group. Its step has a unit, and so is only compared with.
_DENSITY, _LINKS, _STEP = 0, 1, -1


class Measures:
    def __init__(self, pieces: Pieces) -> None:
        components = Groups(pieces, pieces.component)
        held = components.merged.take(components.size > 0)
        k, d = held.mean.shape
        self._k, self._total, self._rows = k, held.n_rows, pieces.rows.sum()

        shares = held.count / held.n_rows
        spreads, sizes = np.log(held.spread / d + 1e-12), np.log(held.count)
        self._usual_spread = shares @ spreads
        unlike = [shares @ (own - shares @ own) ** 2 + 0.003 for own in (spreads, sizes)]
        n_touching, typical = _typical_pair(components)
        scope = [
            held.n_rows,
            len(pieces.cells),
            d,
            pieces.near.dimension,
            k,
            *unlike,
            1 + n_touching,
            self._rows / pieces.cells.n_rows,
            pieces.columns.blur.mean() + 1e-3,
        ]
        self._of_table = np.concatenate([np.log(scope), typical, _lumpiness(pieces)])

    def __call__(self, groups: Groups, which: np.ndarray) -> np.ndarray:
        """(p, measures) for some contacts: the two shapes, each group, the contact, the table."""
        shapes = groups.geometry(which)
        shapes[:, pair.SPREAD_A : pair.SPREAD_B + 1] -= self._usual_spread
        ends = groups.ends.take(which, axis=0).T
        a, b = both = self._of_each(groups, ends).swapaxes(0, 1)
        touch = groups.contacts.take(which, axis=0).T
        counts = np.log1p(touch[: contact.INSIDE])
        found = [
            shapes.T,
            a[:_STEP],
            b[:_STEP],
            counts,
            counts[contact.LINKS] - both[:, _LINKS],
            -touch[contact.SADDLE] - both[:, _DENSITY],
            touch[contact.SADDLE] - groups.least(contact.SADDLE).take(ends),
            touch[contact.DENSITY] / touch[contact.LINKS] - both[:, _DENSITY],
            touch[contact.SHORTEST] - both[:, _STEP],
            touch[contact.REACH] - both[:, _STEP],
            [touch[contact.STRETCH], touch[contact.INSIDE] / touch[contact.LINKS]],
            _by_column(groups, ends),
            self._of_table[:, None].repeat(len(which), axis=1),
        ]
        return np.concatenate(found, dtype=np.float32).clip(-_LIMIT, _LIMIT).T

    def _of_each(self, groups: Groups, ends: np.ndarray) -> np.ndarray:
        """(measures, 2, p), for the (2, p) groups at the ends of some contacts."""
        links = np.bincount(groups.ends.ravel(), groups.contacts[:, contact.LINKS].repeat(2))
        size, rows, n_cells = (
            own.take(ends) for own in (groups.size, groups.rows, groups.levels.count)
        )
        density, step, of_component = groups.levels.mean.T.take(ends, axis=1)
        unevenness = groups.levels.variance.T.take(ends, axis=1)
        ratios = [
            1 + links.take(ends),
            size,
            n_cells,
            size / self._total,
            size * self._k / self._total,
            of_component * n_cells + 0.02,
            np.minimum(rows, 100),
            rows / self._rows + 1e-4,
            unevenness[0] + 0.02,
            unevenness[1] + 0.005,
        ]
        return np.concatenate([[density], np.log(ratios), [step]])


def _by_column(groups: Groups, ends: np.ndarray) -> np.ndarray:
    """How many single columns part the groups, and how unlike their spreads in those are.

    The blur counts for little here, so that it shows where each holds a value of its own.
    """
    (a, b), (of_a, of_b) = (
        own.take(ends, axis=0) for own in (groups.in_columns.mean, groups.in_columns.variance)
    )
    within, between = of_a + of_b + (0.05 * groups.pieces.columns.blur + 1e-9), (a - b) ** 2
    apart, unlike = (between / (between + 9 * within)) ** 2, (of_a - of_b) / within
    ones = np.ones(a.shape[1])
    parting = [
        apart @ ones + 0.003,
        1 / (1.003 - apart.max(axis=1)),
        unlike**2 @ ones / len(ones) + 0.01,
    ]
    return np.log([*parting, 1.05 + unlike @ ones / len(ones)])


def _typical_pair(components: Groups) -> tuple[int, np.ndarray]:
    """How many clusters touch another, and how each lies to the one that it touches most."""
    by_links = components.contacts[:, contact.LINKS].argsort(kind="stable")
    strongest = np.full(len(components.size), -1)
    strongest[components.ends[by_links].ravel()] = by_links.repeat(2)
    if not len(which := strongest[strongest >= 0]):
        return 0, np.zeros(len(_OF_TABLE))
    return len(which), components.geometry(which)[:, _OF_TABLE].clip(-_LIMIT, _LIMIT).mean(axis=0)


def _lumpiness(pieces: Pieces) -> np.ndarray:
    """Signs that cells hold whole clusters: some are tight, and others wide in a few columns."""
    cells, radius, found = pieces.cells, pieces.near.radius, np.zeros(3)
    if len(at := np.flatnonzero(cells.count >= MIN_ROWS)):
        variance = cells.variance.take(at, axis=0) + 1e-4 * radius[at, None]
        spread = variance.mean(axis=1)
        room = np.sort(np.log(radius[at] / spread))
        uneven = np.log(spread).mean() - np.log(variance).mean()
        found[:] = room[len(at) // 2], room[9 * len(at) // 10], np.log(uneven + 0.01)
    return found
