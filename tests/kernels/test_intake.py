import numpy as np
import pytest

from dsmeans.kernels.intake import append


def test_rows_are_stored_at_their_place():
    store = np.zeros((3, 2))
    assert append(np.array([[1, 2], [3, -9]], np.float32), store, 1, 9.0)
    assert store.tolist() == [[0, 0], [1, 2], [3, -9]]


@pytest.mark.parametrize("rows", [[[1, np.nan]], [[-10, 0]], [[1, 2, 3]], [[1, 2]] * 3])
def test_bad_values_another_width_and_too_many_rows_are_refused(rows):
    assert not append(np.array(rows, np.float32), np.zeros((3, 2)), 1, 9.0)
