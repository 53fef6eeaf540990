import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.frame import Frame
from dsmeans.clustering.frame.resolution import Evidence, Lattice, merge_copies

RNG = np.random.default_rng(0)
KIND = RNG.integers(2, size=1000)
NOISE, OTHER_NOISE, THIRD_NOISE = RNG.standard_normal((3, 1000))
FLAG = RNG.integers(2, size=1000)


def used(*columns, family=None):
    cells = Cells.from_rows(np.column_stack(columns))
    return Frame.of(cells, per_column=True, select=True, family=family).used.tolist()


def test_a_column_is_used_for_a_valley_of_its_own_or_a_tie_to_another():
    assert used(8 * KIND + NOISE, OTHER_NOISE, FLAG) == [True, False, False]
    assert used(NOISE, NOISE**2 + OTHER_NOISE, THIRD_NOISE) == [True, True, False]
    assert used(8 * KIND + NOISE, KIND ^ (OTHER_NOISE > 1), FLAG) == [True, True, False]


def test_a_flag_that_only_marks_a_range_of_another_column_is_left_out():
    groups = np.eye(3)[np.digitize(NOISE, [-0.5, 1])].T
    assert used(NOISE, OTHER_NOISE, *groups) == [True, True, False, False, False]
    assert used(8 * KIND + NOISE, KIND) == [True, False]


def test_where_no_column_tells_anything_only_flags_are_left_out():
    assert used(NOISE, OTHER_NOISE, FLAG) == [True, True, False]
    assert used(KIND, FLAG) == [True, True]


def test_a_copy_in_other_units_and_a_constant_are_left_out():
    assert used(NOISE, 32 - 1.8 * NOISE, 0 * NOISE, OTHER_NOISE) == [True, False, False, True]


def test_only_the_copy_of_a_used_column_keeps_its_say_in_a_model():
    cells = Cells.from_rows(np.column_stack([8 * KIND + NOISE, -8 * KIND - NOISE, FLAG, 1 - FLAG]))
    levelled = Frame.of(cells, per_column=True, select=True).levelled(cells)
    assert (np.ptp(levelled.mean, axis=0) > 0).tolist() == [True, True, False, False]


def test_the_levels_of_one_category_do_not_vouch_for_each_other():
    levels = np.eye(3)[np.random.default_rng(1).integers(3, size=1000)].T
    assert used(8 * KIND + NOISE, *levels, family=np.array([0, 1, 1, 1])) == [True] + [False] * 3
    assert used(8 * KIND + NOISE, *levels) == [True] + [False] * 3


def test_one_mixed_cell_does_not_hide_the_step_of_whole_numbers():
    cells = Cells(np.full(9, 40), np.c_[[*range(8), 8.6]], np.c_[[0] * 8 + [0.4]])
    assert Lattice.of(cells, np.ones(1)).step.tolist() == [1]


@pytest.mark.parametrize("step", [1, 0.1, 5])
def test_a_lattice_has_a_step_and_a_continuous_column_has_none(step):
    cells = Cells.from_rows(np.column_stack([np.arange(1000) % 200 * step, NOISE]))
    np.testing.assert_allclose(Lattice.of(cells, np.ones(2)).step, [step, 0])


def test_copies_merge_and_count_as_one_distinct_row():
    cells = merge_copies(Cells.from_rows(np.tile(NOISE[:, None], (7, 1))))
    assert cells.count.tolist() == [7] * 1000
    assert Evidence.of(cells, np.zeros(1)).news.tolist() == [1] * 1000


def test_rows_that_coincide_on_a_coarse_lattice_all_count():
    cells = merge_copies(Cells.from_rows(np.column_stack([KIND, FLAG])))
    assert np.array_equal(Evidence.of(cells, np.full(2, 2.0)).news, cells.count)
