import numpy as np
import pytest
from scipy.stats import chi2_contingency

from dsmeans.kernels.structure import RANKS, TABLES, contingencies, rank, valleys, widest_gaps


def test_contingencies_equal_scipy():
    rng = np.random.default_rng(0)
    ranks = rng.integers(RANKS, size=(3, 2000), dtype=np.uint8)
    ranks[1] = np.where(rng.random(2000) < 0.2, ranks[0], ranks[1])
    found = contingencies(ranks, np.array([1, 2]), np.ones(2000))
    for level in range(TABLES):
        for at, other in enumerate((1, 2)):
            table = np.histogram2d(ranks[0] >> level, ranks[other] >> level, RANKS >> level)[0]
            test = chi2_contingency(table, correction=False)
            assert found[:, level, 0, at] == pytest.approx((test.statistic, test.dof))


def test_a_valley_by_hand():
    # Boxes from 0 to 1/4 and from 3/4 to 1; and two that meet in the middle.
    mean = np.array([[0.125, 0.875], [0.25, 0.75]])
    half_width = np.array([[0.125, 0.125], [0.25, 0.25]])
    found = valleys(mean, half_width, np.array([99.0, 500]), np.array([[0.0, 1], [0, 1]]))
    assert found == pytest.approx([99 / np.sqrt(100), 0], abs=1e-6)


def test_the_widest_gap_needs_a_whole_share_on_both_sides():
    mean, half_width = np.array([[5.0, 0, 100, 1]]), np.array([[1.0, 2, 0, 0]])
    order = mean.argsort(axis=1)
    assert widest_gaps(mean, half_width, np.array([1, 1, 0.5, 1]), order) == [2]
    assert widest_gaps(mean, half_width, np.ones(4), order) == [94]


def test_tied_values_get_the_middle_of_their_ranks():
    edges = np.array([[0.0, 0, 0, 0, 1, 2, 3]])
    assert rank(np.array([[-1.0, 0, 0.5, 2.5, 9]]), edges).tolist() == [[0, 2, 4, 6, 7]]
