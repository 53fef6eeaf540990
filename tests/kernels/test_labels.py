import numpy as np
import pytest

from dsmeans.kernels.labels import close_gaps, count_labels, sort_by_label


@pytest.mark.parametrize(("labels", "count"), [([], 0), ([-1], 0), ([4, -1, 0], 5)])
def test_count_labels_by_hand(labels, count):
    assert count_labels(np.array(labels, np.int32)) == count


def test_close_gaps_equals_numpy():
    labels = np.random.default_rng(0).choice([-1, 2, 3, 40], 100).astype(np.int32)
    assert np.array_equal(close_gaps(labels), np.unique(labels, return_inverse=True)[1] - 1)


@pytest.mark.parametrize("n_items", [0, 1, 500])
def test_sort_by_label_equals_a_stable_sort(n_items):
    labels = np.random.default_rng(0).choice([0, 1, 3, 6], n_items).astype(np.int32)
    order, runs = sort_by_label(labels, 8)
    assert np.array_equal(order, np.argsort(labels, kind="stable"))
    assert np.array_equal(runs, np.searchsorted(np.sort(labels), np.arange(9)))
