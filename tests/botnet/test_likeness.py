import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from tests.botnet.logs import calls, capture, far, host


@pytest.fixture
def planes(tmp_path):
    shapes = [{}, {"period": 62, "size": 205}, {"period": 80}, {"size": 260}, {"packets": 14}]
    flows = [f for n, shape in enumerate(shapes) for f in calls(host(n + 1), far(n), **shape)]
    return capture(tmp_path, flows).planes


def test_twins_agree_in_every_value(planes):
    assert sorted(planes.likeness.twins(0)) == [0, 1]


@pytest.mark.parametrize("deviation", [0.0, 0.07, 2.0])
def test_a_cell_counts_by_its_share_within_the_tolerance(planes, deviation):
    variance = np.zeros((1, 8))
    variance[0, 0] = deviation**2
    cell = Cells(np.array([10.0]), planes.channels.rows[:1], variance)
    paces = np.random.default_rng(0).logistic(0, deviation * 3**0.5 / np.pi, 100_000)
    expected = [10 * np.mean(np.abs(paces) <= 0.07), 0]
    assert planes.likeness.rows_like(np.array([0, 3]), cell) == pytest.approx(expected, abs=0.05)
