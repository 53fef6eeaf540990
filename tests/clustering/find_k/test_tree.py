import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.find_k.tree import Tree, runners_up

LEAVES = Cells.from_rows([[0.0], [1], [10], [30]])


def test_given_joins_come_first_and_wards_follow():
    tree = Tree.completed(LEAVES, np.array([[2, 3]]), np.array([0.3]))
    assert [tree.cut(k).tolist() for k in (4, 3, 2, 1)] == [
        [0, 1, 2, 3],
        [0, 1, 2, 2],
        [0, 0, 1, 1],
        [0, 0, 0, 0],
    ]
    assert tree.chances.tolist() == [0.3, 0, 0]


def test_runners_up_by_hand():
    found = runners_up(3, splits=np.array([0.1]), merges=np.array([0.2]))
    assert found == ((3, 0.74), (2, 0.18), (4, 0.08))


def test_many_small_doubts_leave_the_default_the_likeliest():
    found = runners_up(3, splits=np.array([0.2, 0.3, 0.3, 0.25]), merges=np.empty(0))
    assert found == ((3, 0.7), (7, 0.2), (5, 0.05), (6, 0.05))
