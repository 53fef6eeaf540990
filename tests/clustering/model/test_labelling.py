import numpy as np
import pytest

from dsmeans.clustering.model.labelling import take_census
from tests.clustering.making import model_of

ROWS = np.concatenate([np.linspace(-1, 1, 600), np.linspace(19, 21, 390), np.full(10, 8.0)])[
    :, None
]


def test_sizes_and_centres_are_those_of_the_rows():
    model, labels, far = take_census(model_of([[0.5], [20.5]], [60, 40]), ROWS, None)
    assert np.bincount(labels).tolist() == model.totals.count.tolist() == [610, 390]
    assert model.centers.ravel() == pytest.approx([0, 20])
    assert far.tolist() == list(range(990, 1000))


def test_a_cluster_that_its_rows_disown_is_left_out():
    model, labels, _ = take_census(model_of([[0], [8], [20]], [500, 300, 200]), ROWS, None)
    assert (model.ids.tolist(), model.next_id) == ([0, 1], 2)
    assert np.array_equal(labels, model.predict(ROWS))
    assert np.bincount(labels).tolist() == [610, 390]


def test_a_rare_cluster_that_a_sample_flattered_stays():
    model = take_census(model_of([[0], [8], [20]], [60, 5, 35]), ROWS, None).model
    assert model.totals.count.tolist() == [600, 390, 10]
