"""The passes on one array, with their noise and without masks."""

import numpy as np
import pytest

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.protocol.release.noise import draw_noise
from dsmeans.protocol.release.pieces import Pieces
from dsmeans.protocol.sums.passes.centres import Centres, resumed_centres
from dsmeans.protocol.sums.passes.pool import shared_cells
from dsmeans.protocol.sums.passes.question import Outcome, Rules
from dsmeans.protocol.sums.passes.survey import Magnitudes

SEEDS = pytest.mark.parametrize("seed", range(3))


def two_groups(rng, n_rows=600, n_columns=2):
    return rng.normal(20 * (np.arange(n_rows) % 2)[:, None], 1, (n_rows, n_columns))


def run(strata, rng, question=None):
    """The outcome, and the questions that led to it."""
    pieces = strata[0]
    rules = Rules(pieces.cells.n_columns, 5, FitOptions(), 6, pieces.entities is not None)
    steps = [question or Magnitudes(rules.n_columns)]
    while not isinstance(step := steps[-1], Outcome):
        steps.append(step.follow(step.sums(strata) + draw_noise(step.noise, 6, rng.bytes), rules))
    return step, steps[:-1], rules


def of(rows, entities=None):
    return Pieces(Cells.from_rows(rows), entities)


def near(cells, center, radius=5):
    return cells.take(np.linalg.norm(cells.mean - center, axis=1) < radius)


@SEEDS
def test_cells_add_up_to_the_groups(seed):
    rng = np.random.default_rng(seed)
    cells = shared_cells(two_groups(rng), 5, rng)
    assert cells.count.min() >= 5
    for center in (0, 20):
        group = near(cells, center).pooled()
        assert group.n_rows == pytest.approx(300, rel=0.1)
        np.testing.assert_allclose(group.mean, center, atol=0.2)
        np.testing.assert_allclose(group.variance, 1, rtol=0.3)


@SEEDS
def test_noise_makes_no_exact_value_of_whole_numbers_that_vary_widely(seed):
    rng = np.random.default_rng(seed)
    assert shared_cells(rng.normal(240, 50, (900, 6)).round(), 5, rng).variance.all()


def test_a_floor_of_one_adds_no_noise():
    rows = two_groups(np.random.default_rng(0))
    first, second = (shared_cells(rows, 1, np.random.default_rng(seed)) for seed in (1, 2))
    np.testing.assert_array_equal(first.mean, second.mean)
    assert first.n_rows == 600


@pytest.mark.parametrize("by_entity", [False, True])
def test_the_sums_of_sites_add_up_to_those_of_the_pooled_rows(by_entity):
    rng = np.random.default_rng(0)
    pieces = of(two_groups(rng), np.arange(600) // 3 if by_entity else None)
    site = np.arange(600) // 30
    for question in run({0: pieces}, rng)[1]:
        total = sum(question.sums({0: pieces.take(site == s)}) for s in range(20))
        np.testing.assert_allclose(total, question.sums({0: pieces}), atol=1e-6)


@SEEDS
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1), (40.7, 1e-3), (0, 1e-20), (-3e30, 1e29)])
def test_the_first_frame_finds_a_column_wherever_it_lies(offset, unit, seed):
    rng = np.random.default_rng(seed)
    rows = two_groups(rng) * [unit, 1] + [offset, 0]
    rows[0, 0] = 1e12 * max(unit, abs(offset))
    cells = shared_cells(rows, 5, rng)
    cells = Cells(cells.count, (cells.mean - [offset, 0]) / [unit, 1], cells.variance)
    assert near(cells, 0).n_rows + near(cells, 20).n_rows > 550


@SEEDS
def test_flags_and_constants_come_out_exact(seed):
    rng = np.random.default_rng(seed)
    rows = np.c_[two_groups(rng), np.arange(600) % 2, np.full(600, 3.7), np.zeros(600)]
    cells = shared_cells(rows, 5, rng)
    assert np.mean(np.isin(cells.mean[:, 2], [0, 1]) & (cells.variance[:, 2] == 0)) > 0.85
    assert np.ptp(cells.mean[:, 3]) == cells.variance[:, 3].max() == 0
    assert cells.mean[0, 3] == pytest.approx(3.7)


@SEEDS
@pytest.mark.parametrize("place", [(10, 10), (60, -40), (1e6, 0)])
def test_a_few_far_rows_get_a_cell_from_nothing_and_in_a_stream(place, seed):
    rng = np.random.default_rng(seed)
    usual = two_groups(rng, 20_000)
    strata = {0: of(np.vstack([usual, rng.normal(place, 1, (50, 2))]))}
    earlier, _, rules = run({0: of(usual)}, rng)
    for question in (None, resumed_centres([earlier], None, rules)):
        cells = run(strata, rng, question)[0].cells
        group = near(cells, place, 4 + 0.03 * max(place))
        assert group.n_rows == pytest.approx(50, abs=12)
        assert group.variance[:, 1].max() < 15**2


def test_a_steady_stream_mostly_takes_one_pass():
    rng, n_passes = np.random.default_rng(0), []
    outcome, _, rules = run({0: of(two_groups(rng, 5000))}, rng)
    for _ in range(8):
        question = resumed_centres([outcome], None, rules)
        outcome, questions, _ = run({0: of(two_groups(rng, 5000))}, rng, question)
        n_passes.append(len(questions))
    assert np.mean(n_passes) < 1.5


@SEEDS
def test_gaps_neither_move_nor_narrow_the_groups(seed):
    rng = np.random.default_rng(seed)
    rows = two_groups(rng, 3000, 3)
    rows[:1500, 0] = rows[rng.random(3000) < 0.2, 1] = np.nan
    group = near(shared_cells(rows, 5, rng), 20).pooled()
    assert group.n_rows == pytest.approx(1500, rel=0.05)
    np.testing.assert_allclose(group.mean, 20, atol=0.2)
    np.testing.assert_allclose(group.variance, 1, rtol=0.35)


@SEEDS
def test_a_small_stratum_has_tight_cells_of_its_own(seed):
    rng = np.random.default_rng(seed)
    strata = {0: of(two_groups(rng, 5000, 8)), 3: of(rng.normal(20, 0.3, (20, 8)))}
    outcome = run(strata, rng)[0]
    own = outcome.cells.take(outcome.strata == 3).pooled()
    assert own.n_rows == pytest.approx(20, abs=6)
    assert np.sqrt(own.variance.mean()) < 0.8


@pytest.mark.parametrize("seed", range(8))
def test_rows_outside_their_frame_are_not_given_its_centre(seed):
    usual, few = np.array([2.48, 4.38, 0]), np.array([4.09, 3.0, 0])
    strata = {0: of(np.tile(usual, (300, 1))), 7: of(np.tile(few, (8, 1)))}
    outcome = run(strata, np.random.default_rng(seed))[0]
    own = outcome.cells.take(outcome.strata == 7)
    assert len(near(own, few, 1)) == len(own)


@SEEDS
def test_few_entities_with_rows_in_both_groups_still_show_both(seed):
    rng = np.random.default_rng(seed)
    cells = run({0: of(two_groups(rng), np.arange(600) // 50)}, rng)[0].cells
    assert min(near(cells, 0).n_rows, near(cells, 20).n_rows) >= 8
    assert cells.count.max() < 12 + 12


def test_no_pool_has_more_than_ten_passes_on_centres():
    rng = np.random.default_rng(0)
    questions = run({0: of(rng.standard_cauchy((20_000, 2)) ** 3)}, rng)[1]
    assert sum(isinstance(question, Centres) for question in questions) <= 10
