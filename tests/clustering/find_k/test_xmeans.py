import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.scores import information
from dsmeans.clustering.find_k.xmeans import xmeans
from dsmeans.clustering.partition import compress
from tests.estimators.blobs import blobs, far_apart, same_partition

ROWS, TRUTH = blobs(1200, far_apart(6, 3))
CELLS = Cells.from_rows(ROWS)


@pytest.mark.parametrize(("criterion", "penalty"), [("bic", 2 * np.log(4)), ("aic", 4)])
def test_information_by_hand(criterion, penalty):
    # n = 4, d = 1 and K = 2. The sum of squares is 4, so the variance is 4 / (4 - 2).
    likelihood = 4 * np.log(1 / 2) - 2 * np.log(2 * np.pi * 2) - 1
    score = information(Cells.from_rows([[0], [2], [10], [12]]), np.array([0, 0, 1, 1]), criterion)
    assert score == pytest.approx(likelihood - penalty)


def test_cells_score_as_their_rows_do():
    cells = CELLS.merge(TRUTH * 5 + np.arange(len(ROWS)) % 5)
    assert information(cells, np.arange(30) // 5) == pytest.approx(information(CELLS, TRUTH))


@pytest.mark.parametrize("criterion", ["bic", "aic"])
def test_round_clusters_are_found_from_rows_and_from_cells(criterion):
    found = xmeans(CELLS, criterion=criterion)
    assert same_partition(TRUTH, found.labels)
    assert found.sse == pytest.approx(((ROWS - found.centers[found.labels]) ** 2).sum())
    assert len(xmeans(compress(CELLS, 30), criterion=criterion).centers) == 6


def test_a_regular_grid_does_not_stall_the_search():
    rows, truth = blobs(4000, 15 * np.indices((8, 8)).reshape(2, -1).T)
    assert same_partition(truth, xmeans(Cells.from_rows(rows)).labels)


def test_bounds_on_k_hold():
    assert len(xmeans(CELLS, min_clusters=9).centers) == 9
    assert len(xmeans(CELLS, max_clusters=4).centers) <= 4


@pytest.mark.parametrize(("variance", "k"), [(0.01, 2), (4, 1)])
def test_the_variance_within_cells_is_a_lower_bound_on_cost(variance, k):
    cells = Cells(np.full(2, 50), np.array([[0], [1]]), np.full((2, 1), variance))
    assert len(xmeans(cells).centers) == k
