from itertools import combinations

import numpy as np
import pytest

from dsmeans.kernels.ward import ward


def greedy_costs(points, weights):
    groups, costs = list(zip(points, weights, strict=True)), []
    while len(groups) > 1:
        cost, i, j = min(
            (v * w / (v + w) * ((p - q) ** 2).sum(), i, j)
            for (i, (p, v)), (j, (q, w)) in combinations(enumerate(groups), 2)
        )
        (q, w), (p, v) = groups.pop(j), groups.pop(i)
        groups.append(((v * p + w * q) / (v + w), v + w))
        costs.append(cost)
    return costs


def test_by_hand_the_heavier_keeps_its_label():
    pairs, sizes, costs = ward(np.array([[0.0], [4], [11]]), np.array([1.0, 3, 4]))
    assert pairs.tolist() == [[1, 0], [1, 2]]
    assert sizes.tolist() == [[3, 1], [4, 4]]
    assert costs.tolist() == pytest.approx([12, 128])


@pytest.mark.parametrize(("k", "d"), [(1, 2), (2, 1), (25, 2), (25, 9), (33, 3)])
def test_costs_equal_those_of_greedy_merging(k, d):
    rng = np.random.default_rng(0)
    points, weights = rng.standard_normal((k, d)), rng.uniform(1, 50, k)
    costs = ward(points.copy(), weights.copy())[2]
    np.testing.assert_allclose(np.sort(costs), greedy_costs(points, weights))


@pytest.mark.parametrize("spacing", [0, 0.1, 1])
def test_ties_everywhere_still_make_one_tree(spacing):
    points = spacing * np.indices((6, 6), float).reshape(2, -1).T.copy()
    pairs, _, costs = ward(points.copy(), np.ones(36))
    assert len(set(pairs[:, 1])) == 35
    assert costs.sum() == pytest.approx(36 * points.var(axis=0).sum())
