"""Trusting X-Means where its assumption is seen to hold.

Twenty rows in each of two round clusters cannot show the valley between them. But if the data as
a whole is made of like round Gaussians, BIC knows where they are. So a group that X-Means cuts up
is cut up too, if its rows look more like those Gaussians than like one stretched or flat cloud.
"""

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.find_k.bridges import MAX_BRIDGE_CELLS
from dsmeans.clustering.find_k.valleys import MIN_CLUSTER_ROWS
from dsmeans.clustering.partition import FEW_COLUMNS
from dsmeans.kernels.links import nearest_others

# Evidence is in nats. Each component has a vote of at most this weight on whether the data is
# round, so that one clear cluster cannot speak for the rest.
_VOTE = 2.0
# In round data a group is cut unless it has this much evidence against, for each component.
_BENEFIT_OF_DOUBT = 1.0
# In other data it needs this much for, beyond what fitting the components is worth by chance.
_PROOF = 4.0
# Components are alike if their spreads are within this factor, give or take their noise.
_ALIKE = 1.3
_MIN_SHARE_ALIKE = 0.85
# One cloud gains about 0.9 nats a row over its own parts, and up to 0.4 over overlapping clusters.
_MAX_CLOUD_GAIN = 0.55
# Nearer than this many deviations, two Gaussians make one peak.
_MIN_SEPARATION = 2.0


def split_round_groups(cells: Cells, groups: np.ndarray, components: np.ndarray) -> np.ndarray:
    """`groups`, with X-Means' `components` in place of those that are made of them.

    `cells` are scaled so that the components are round.
    """
    components = renumber(components)
    parts = cells.merge(components)
    k, d, n_groups = len(parts), cells.n_columns, int(groups.max()) + 1
    deviation = np.sqrt(parts.count @ parts.spread / (d * max(cells.n_rows - k, 1)))
    shared = np.bincount(components * n_groups + groups, cells.count, k * n_groups)
    home = shared.reshape(k, n_groups).argmax(axis=1)
    members = np.bincount(home, minlength=n_groups)
    if k < 2 or not deviation > 0:
        return groups

    neighbour, squared = nearest_others(parts.mean)
    separation = np.sqrt(squared) / deviation
    size = np.log(parts.spread / (d * deviation**2) + 1e-300)
    alike = np.abs(size) < np.log(_ALIKE) + 3 * np.sqrt(2 / (parts.count * d))
    replaced = np.bincount(home, alike, n_groups) > _MIN_SHARE_ALIKE * members
    if members.max() > 1:
        evidence = _evidence(cells, components, parts, neighbour, separation, deviation)
        replaced &= _are_convincing(*evidence, alike, home, members, d) | (members == 1)
    if d > FEW_COLUMNS:
        for group in np.flatnonzero(replaced & (members > 2)):
            inside = home[components] == group
            gain = _gain_of_one_cloud(cells.take(inside), parts.take(home == group))
            replaced[group] = gain < _MAX_CLOUD_GAIN

    weak = (parts.count < MIN_CLUSTER_ROWS) | (separation < _MIN_SEPARATION)
    # A cell or two beside a larger component may only have caught the tails on a border.
    is_few = (np.bincount(components) <= MAX_BRIDGE_CELLS) & (members[home] > 1)
    weak |= is_few & (2 * parts.count < parts.count[neighbour])
    heir = np.where(weak & (parts.count <= parts.count[neighbour]), neighbour, np.arange(k))
    label = np.where(replaced[home], n_groups + np.arange(k), home)[heir]
    return renumber(np.where(replaced[groups], label[components], groups))


def _are_convincing(
    over_stretched: np.ndarray,
    over_flat: np.ndarray,
    alike: np.ndarray,
    home: np.ndarray,
    members: np.ndarray,
    d: int,
) -> np.ndarray:
    """For each group, whether the evidence of the `members` at `home` in it is enough to cut it."""
    votes = np.where(alike, np.minimum(over_stretched, over_flat).clip(-_VOTE, _VOTE), -_VOTE)
    is_round = votes.mean() > _VOTE / 2 and votes.sum() > 2 * _VOTE
    if is_round:
        needed = needed_over_flat = -_BENEFIT_OF_DOUBT * members
    else:
        # Components past the second cut each other's tails off, which flatters them all.
        needed = _PROOF + 1.5 * members + (members - 2) * d / 2
        # A cloud that is flat along one line, and Gaussian along many, is far-fetched.
        needed_over_flat = needed * min(1, 4 / d) if members.max() == 2 else needed
    return (np.bincount(home, over_stretched, len(members)) > needed) & (
        np.bincount(home, over_flat, len(members)) > needed_over_flat
    )


def _gain_of_one_cloud(cells: Cells, parts: Cells) -> float:
    """Per row, how much better one Gaussian with correlated columns fits than the round `parts`.

    In many columns, the parts of any such cloud look like Gaussians along the line between two.
    """
    n, d, shares = cells.n_rows, cells.n_columns, parts.count / parts.n_rows
    variance = shares @ parts.spread / d
    offsets = (cells.mean - shares @ parts.mean) * np.sqrt(cells.count / n)[:, None]
    # Few rows cannot tell a covariance, so it is widened, and pays for what it fits by chance.
    within = cells.count @ cells.variance / n + variance * d / n
    volume = np.linalg.slogdet((offsets.T @ offsets + np.diag(within)) / variance)[1]
    return float(-shares @ np.log(shares) - volume / 2 - d**2 / (4 * n))


def _evidence(
    cells: Cells,
    components: np.ndarray,
    parts: Cells,
    neighbour: np.ndarray,
    separation: np.ndarray,
    deviation: float,
) -> tuple[np.ndarray, np.ndarray]:
    """How much better each component's rows fit two Gaussians than one, and than a flat top.

    Rows are seen along the line to the nearest other component, in deviations from its middle.
    """
    axis = ((parts.mean[neighbour] - parts.mean) / (separation[:, None] * deviation**2))[components]
    half = separation[components] / 2
    middle = half - np.einsum("ij,ij->i", cells.mean - parts.mean[components], axis)
    width = np.sqrt(3 * np.einsum("ij,ij,ij->i", cells.variance, axis, axis))
    # Three points stand for the rows of a cell (Gauss-Hermite).
    t, weights = np.abs(middle + np.array([[-1], [0], [1]]) * width), np.array([1, 4, 1]) / 6
    two = weights @ (np.log1p(np.exp(-2 * half * t)) - (t - half) ** 2 / 2) - np.log(2)
    one = -(weights @ t**2) / (2 * (1 + half**2)) - np.log1p(half**2) / 2
    flat = -(weights @ np.maximum(t - half, 0) ** 2) / 2 - np.log1p(half * np.sqrt(2 / np.pi))
    # Any skewed cloud falls off from its large part to a small one, which is no sign of a valley.
    share = np.minimum(parts.count[neighbour] / parts.count, 1)
    return (
        share * np.bincount(components, cells.count * (two - one)),
        share * np.bincount(components, cells.count * (two - flat)),
    )
