import numpy as np

from dsmeans.kernels.graph import compatible, contract, join_while_light


def test_two_sides_that_are_both_heavy_enough_stay_apart():
    ends = np.array([[0, 1], [2, 3], [1, 2], [3, 4]])
    assert join_while_light(ends, np.full(6, 0.5)).tolist() == [0, 0, 2, 2, 2, 5]


def test_contract_by_hand():
    ends = np.array([[0, 2], [3, 1], [0, 1], [2, 4], [4, 5]])
    values = np.array(
        [[1.0, 5, 9, 10, 11], [2, 7, 3, 20, 21], [4, 0, 0, 0, 0], *[[8, 1, 1, 1, 1]] * 2]
    )
    pairs, merged = contract(ends, values, 1, np.array([0, 0, 2, 2, 4, -1], np.int32))
    assert pairs.tolist() == [[0, 2], [2, 4]]
    assert merged.tolist() == [[3, 5, 3, 20, 21], [8, 1, 1, 1, 1]]


def test_a_group_takes_in_several_only_while_they_change_it_little():
    size = np.array([100.0, 20, 20, 20, 5, 30])
    pairs = np.array([[1, 0], [1, 5], [4, 1], [2, 0], [3, 0], [3, 5]])
    assert compatible(pairs, size).tolist() == [True, False, False, True, False, True]
