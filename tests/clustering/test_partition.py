import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.partition import compress, partition
from tests.clustering.making import assert_holds
from tests.estimators.blobs import blobs

ROWS, TRUTH = blobs(2000)
CELLS = Cells.from_rows(ROWS)


def test_parts_are_numbered_without_gaps_and_stay_within_clusters():
    labels = partition(CELLS, 40, Scale.unit(2))
    assert set(labels) == set(range(40))
    assert len(set(zip(labels, TRUTH, strict=True))) == 40


def test_the_scale_decides_which_way_to_cut():
    corners = Cells.from_rows(np.array([[0, 0], [0, 1], [5, 0], [5, 1]]))
    wide = partition(corners, 2, Scale.unit(2))
    tall = partition(corners, 2, Scale(np.zeros(2), np.array([50.0, 1])))
    assert (wide == wide[0]).tolist() == [True, True, False, False]
    assert (tall == tall[0]).tolist() == [True, False, True, False]


def test_a_floor_holds_for_all_but_a_far_row():
    labels = partition(Cells.from_rows([*ROWS, [900, 900]]), 500, Scale.unit(2), min_rows=50)
    sizes = np.bincount(labels)
    assert sizes[labels[-1]] == 1
    assert sizes[labels[:-1]].min() >= 50


def test_no_cells_have_no_parts():
    assert partition(Cells.empty(2), 5, Scale.unit(2)).shape == (0,)


@pytest.mark.parametrize("max_cells", [1, 7, 1999, 2000])
def test_compressing_keeps_every_row(max_cells):
    cells = compress(CELLS, max_cells)
    assert len(cells) == max_cells
    assert_holds(cells, ROWS)


def test_compressing_keeps_a_rare_cluster_beside_heavy_ones():
    cells = Cells.from_rows([*ROWS, [17, 17]], [*[1e6] * len(ROWS), 20])
    assert 20 in compress(cells, 200).count
