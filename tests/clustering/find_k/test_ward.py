import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.ward import MergeTree
from tests.estimators.blobs import same_partition


@pytest.mark.parametrize("n_groups", [1, 2, 7, 59, 60])
def test_cuts_and_costs_equal_those_of_scipy(n_groups):
    rows = np.random.default_rng(0).standard_normal((60, 3))
    tree, theirs = MergeTree.of(Cells.from_rows(rows)), linkage(rows, "ward")
    np.testing.assert_allclose(tree.costs, theirs[:, 2] ** 2 / 2)
    assert same_partition(tree.cut(n_groups), fcluster(theirs, n_groups, "maxclust"))


def test_one_group_has_no_merges():
    assert MergeTree.of(Cells.from_rows([[3.0]])).cut(1).tolist() == [0]
