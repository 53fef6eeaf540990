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


@pytest.mark.parametrize(
    ("half_width", "rows", "surely"), [(0.0, 10, 10), (0.14, 5, 5), (2.0, 0.35, 0)]
)
def test_a_cell_counts_by_its_share_within_the_tolerance(planes, half_width, rows, surely):
    variance = np.zeros((1, 8))
    variance[0, 0] = half_width**2 / 3
    cell = Cells(np.array([10.0]), planes.channels.rows[:1], variance)
    assert planes.likeness.rows_like(0, cell) == pytest.approx(rows)
    assert planes.likeness.support(cell)[[0, 3]] == pytest.approx([surely, 0])
