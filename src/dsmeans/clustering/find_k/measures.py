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
_LINKS, _DENSITY, _STEP = 4, 5, -1


class Measures:
    def __init__(self, pieces: Pieces) -> None:
        components = Groups(pieces, pieces.component)
        held = components.merged.take(components.size > 0)
        self._component_size, (k, d) = components.size, held.mean.shape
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
        ]
        self._of_table = np.concatenate([np.log(scope), typical, _lumpiness(pieces)])

    def __call__(self, groups: Groups, which: np.ndarray) -> np.ndarray:
        """(p, measures) for some contacts: the two shapes, each group, the contact, the table."""
        shapes = groups.geometry(which)
        shapes[:, pair.SPREAD_A : pair.SPREAD_B + 1] -= self._usual_spread
        ends, (each, leading) = groups.ends.take(which, axis=0).T, self._of_each(groups)
        a, b = both = each.take(ends, axis=1).swapaxes(0, 1)
        touch = groups.contacts.take(which, axis=0).T
        counts = np.log1p(touch[: contact.DENSITY])
        found = [
            shapes.T,
            a[:_STEP],
            b[:_STEP],
            counts,
            counts[contact.LINKS] - both[:, _LINKS],
            -touch[contact.SADDLE] - both[:, _DENSITY],
            touch[contact.DENSITY] / touch[contact.LINKS] - both[:, _DENSITY],
            touch[contact.SHORTEST] - both[:, _STEP],
            touch[contact.REACH] - both[:, _STEP],
            [touch[contact.STRETCH], leading[ends[0]] == leading[ends[1]]],
            self._of_table[:, None].repeat(len(which), axis=1),
        ]
        return np.concatenate(found, dtype=np.float32).clip(-_LIMIT, _LIMIT).T

    def _of_each(self, groups: Groups) -> tuple[np.ndarray, np.ndarray]:
        """(measures, names), and the cluster of X-Means that holds most of each group."""
        n, levels = len(groups.size), groups.levels
        leading, most = _leading_components(groups, self._k)
        size, n_cells = np.maximum(groups.size, 1e-9), np.maximum(levels.count, 1)
        links = np.bincount(groups.ends.ravel(), groups.contacts[:, contact.LINKS].repeat(2), n)
        before = [size, n_cells, size / self._total, np.minimum(groups.rows, 100) + 1e-9, 1 + links]
        after = [
            levels.variance[:, 0] + 0.02,
            levels.variance[:, 1] + 0.005,
            1.05 - most / size,
            most / self._component_size[leading] + 0.05,
            size * self._k / self._total,
            groups.rows / self._rows + 1e-4,
        ]
        density, step = levels.mean.T
        return np.concatenate([np.log(before), [density], np.log(after), [step]]), leading


def _leading_components(groups: Groups, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For each group, the cluster of X-Means that holds most of it, and how much."""
    n, is_held = len(groups.size), groups.group >= 0
    codes = (groups.group * k + groups.pieces.component)[is_held]
    shared = np.bincount(codes, groups.of_piece.count[is_held])[codes]
    by_share = np.lexsort((codes, shared))
    owner, component = np.divmod(codes[by_share], k)
    leading, most = np.zeros(n, np.int64), np.zeros(n)
    leading[owner], most[owner] = component, shared[by_share]
    return leading, most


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
