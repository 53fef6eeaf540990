import numpy as np
import pytest
from scipy.stats import chi2

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import outliers
from dsmeans.clustering.summary.reach import narrowness, tail_factor
from tests.clustering.making import model_of


@pytest.mark.parametrize("d", [2, 10, 200])
def test_the_score_of_one_gaussian_is_its_chi_squared_share(d):
    shares = np.array([0.2, 0.5, 0.9, 0.99])
    rows = np.zeros((4, d))
    rows[:, 0] = np.sqrt(chi2.ppf(shares, d))
    scores = model_of(np.zeros((1, d)), counts=1e5).outlier_score(rows)
    np.testing.assert_allclose(scores[1:], shares[1:], atol=0.02)
    assert scores[-1] == pytest.approx(0.99, abs=0.004)


def test_scores_rise_from_0_to_1_through_the_knots():
    knots = np.arange(1.0, len(outliers.LEVELS) + 1)
    np.testing.assert_allclose(outliers.score(knots, knots), outliers.LEVELS)
    scores = outliers.score(np.array([0, *np.geomspace(1e-3, 1e6, 200), np.inf]), knots)
    assert (scores[0], scores[-1]) == (0, 1)
    assert (np.diff(scores) > 0).all()


@pytest.mark.parametrize("d", [1, 8, 500])
def test_a_gaussian_row_passes_the_reach_less_often_than_promised(d):
    factor = tail_factor(narrowness(Cells([1000], np.zeros((1, d)), np.ones((1, d)))), 5.0)
    assert np.exp(-12) < chi2.sf(factor.item() * d, d) < np.exp(-5)
