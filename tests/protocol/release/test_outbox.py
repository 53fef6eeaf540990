from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsmeans.clustering.columns import unnamed_columns
from dsmeans.errors import InputError
from dsmeans.protocol.release.intake import Intake
from dsmeans.protocol.release.outbox import MAX_CELLS, Outbox
from dsmeans.protocol.setup import Setup
from tests.protocol.consortium import TERMS, A, B, C, blobs, no_noise


class Site(Intake):
    """The part of a site that releases its own cells, with no noise."""

    def __init__(self, records=None, own_floor=1, **terms):
        setup = Setup("a", replace(TERMS, **terms), ("a",), min_rows=own_floor, entropy=no_noise)
        super().__init__(setup, 4 * MAX_CELLS, 0, records or {})
        self._outbox = Outbox(self, setup, MAX_CELLS)

    def release(self):
        return [self._outbox.release(epoch, None) for epoch in self.take_due()]


def release(outbox, rows, entities=None, strata=None):
    outbox.add(rows, None, entities, strata)
    outbox.close(outbox.epoch + 1)
    (released,) = outbox.release()
    return released


def rows_near(cells, center):
    return cells.count[np.linalg.norm(cells.mean - center, axis=1) < 8].sum()


def test_a_small_group_waits_until_it_reaches_the_floor():
    outbox = Site()
    first = release(outbox, np.vstack([blobs([A, B]), blobs([C], 3)])).cells
    assert (first.n_rows, rows_near(first, C), outbox.ledger().waiting) == (80, 0, 3)
    second = release(outbox, np.vstack([blobs([A, B], seed=1), blobs([C], 2, seed=1)])).cells
    assert (rows_near(second, C), outbox.ledger().waiting) == (5, 0)


def test_waiting_rows_expire_with_the_window():
    outbox = Site(window=2)
    release(outbox, np.vstack([blobs([A, B]), blobs([C], 3)]))
    release(outbox, blobs([A, B], seed=1))
    late = release(outbox, np.vstack([blobs([A, B], seed=2), blobs([C], 3, seed=2)])).cells
    assert rows_near(late, C) == 0
    assert outbox.ledger() == (246, 240, 3, 3)


def test_a_wild_row_is_neither_released_nor_merged():
    cells = release(Site(), np.vstack([blobs([A, B]), [[1e12, 0]]])).cells
    assert rows_near(cells, A) == rows_near(cells, B) == cells.n_rows / 2 == 40


@pytest.mark.parametrize(("n_groups", "n_rows"), [(20, 10), (20, 30), (100, 100)])
def test_rows_of_distant_groups_are_not_merged_to_reach_the_floor(n_groups, n_rows):
    rng = np.random.default_rng(0)
    means, outbox = rng.uniform(0, 200, (n_groups, 2)), Site(window=20)
    wide = 0
    for _ in range(15):
        cells = release(outbox, rng.normal(means[rng.integers(n_groups, size=n_rows)])).cells
        wide += cells.count[cells.spread > 20].sum()
    ledger = outbox.ledger()
    assert ledger.released > ledger.received / 2
    assert wide < 0.05 * ledger.released


@pytest.mark.parametrize("n_wide", [8, 100])
def test_a_wide_group_among_tight_ones_is_released(n_wide):
    rng = np.random.default_rng(0)
    tight = rng.normal(100 * rng.integers(2, size=(200, 1)), 0.1, (200, 16))
    rows = np.vstack([tight, rng.normal(-100, 5, (n_wide, 16))])
    cells = release(Site(columns=unnamed_columns(16)), rows).cells
    assert cells.count[cells.mean[:, 0] < -50].sum() == n_wide


def test_a_few_rows_leave_once_no_more_come():
    outbox = Site()
    assert release(outbox, np.tile([[0.0, 0], [0.1, 0.3]], (6, 1))).cells.n_rows == 12
    assert release(outbox, blobs([A], 20)).cells.n_rows == 0
    assert release(outbox, np.empty((0, 2))).cells.n_rows >= 10


def test_a_large_chunk_gives_bounded_cells_and_keeps_a_rare_group():
    rows = np.vstack([blobs([A, B], 50_000), blobs([(300, 300)], 50)])
    outbox = Site()
    cells = release(outbox, np.random.default_rng(0).permutation(rows)).cells
    assert 100 < len(cells) <= MAX_CELLS
    assert rows_near(cells, (300, 300)) >= 45
    assert outbox.ledger().waiting < 100


def test_a_floor_of_one_releases_the_rows_themselves():
    rows = blobs([A, B], 10)
    assert release(Site(min_rows=1), rows).cells.mean.tolist() == sorted(rows.tolist())


@pytest.mark.parametrize(("own_floor", "floor"), [(2, 5), (30, 30)])
def test_a_site_can_raise_its_floor_but_not_lower_it(own_floor, floor):
    rows = np.vstack([blobs([A, B], 100), blobs([C], floor - 1)])
    cells = release(Site(own_floor=own_floor), rows).cells
    assert cells.count.min() >= floor
    assert cells.n_rows > 190
    assert rows_near(cells, C) == 0


@pytest.mark.parametrize("n_each", [40, 20_000])
def test_the_floor_counts_distinct_entities(n_each):
    outbox = Site(by_entity=True)
    hosts = [f"a{i % 10}" for i in range(n_each)] + [f"b{i % 4}" for i in range(n_each)]
    first = release(outbox, blobs([A, B], n_each), hosts).cells
    assert outbox.ledger().released > 0.99 * n_each
    assert rows_near(first, B) == 0
    restarted = Site(outbox.take_changes(), by_entity=True)
    same_hosts = release(restarted, blobs([A, B], n_each, seed=1), hosts).cells
    assert rows_near(same_hosts, B) == 0
    one_more = release(restarted, blobs([A, B], 40, seed=2), hosts[:40] + ["b4"] * 40).cells
    assert rows_near(one_more, B) >= 5


def test_each_cell_reaches_the_floor_in_entities():
    # Each entity repeats a point of its own, so a cell of 20 rows would be that entity.
    rows = np.repeat(blobs([A], 50), 20, axis=0)
    hosts = np.repeat(np.arange(50), 20)
    cells = release(Site(by_entity=True), rows + 0.01 * blobs([A], 1000), hosts).cells
    assert 25 <= cells.n_rows <= 60
    assert cells.count.min() >= 5


def test_each_stratum_forms_its_own_cells_under_the_same_floor():
    outbox = Site(last_epoch=0)
    rows = np.vstack([blobs([A, B]), np.zeros((6, 2)), np.full((4, 2), 40.0)])
    released = release(outbox, rows, strata=np.repeat([0, 2], [80, 10]))
    assert released.cells.count[released.strata == 2].tolist() == [6]
    assert released.cells.count[released.strata == 0].sum() == 80


@pytest.mark.parametrize(
    "names",
    [
        ["Ann", "NA", "n/a", "NULL", "-"],
        ["17", "17.0", "017", "+17", " 17.00"],
        ["ann", "Ann", "ANN", "aNN", "ａｎｎ"],
        ["a", "b", "c", "d", "unknown"],
    ],
)
def test_placeholders_and_other_spellings_do_not_reach_the_floor(names):
    outbox = Site(by_entity=True, last_epoch=0)
    assert not len(release(outbox, np.zeros((50, 2)), names * 10).cells)
    assert (outbox.ledger().received, outbox.ledger().released) == (50, 0)


def test_thinning_many_entities_keeps_a_rare_group_and_the_ledger():
    rows = np.vstack([blobs([A], 20_000), blobs([B], 6)])
    outbox = Site(by_entity=True)
    outbox.add(rows, None, np.arange(len(rows)), None)
    waiting = outbox.waiting_cells()
    assert len(waiting) <= 2 * 8 * 4 * MAX_CELLS
    assert (waiting.n_rows, rows_near(waiting, B)) == (len(rows), 6)


def test_waiting_cells_of_version_0_1_keep_their_rows_entities_and_strata():
    """It holds one cell of 10 rows by a, b and c, and 3 marked rows."""
    records = msgspec.msgpack.decode(Path(__file__).with_name("outbox_0_1.msgpack").read_bytes())
    outbox = Site(records, by_entity=True)
    assert {stratum: w.cells.n_rows for stratum, w in outbox.closed.items()} == {0: 10, 1: 3}
    outbox.add(np.zeros((3, 2)), None, ["c", "d", "e"], None)
    outbox.close(3)
    assert [released.cells.n_rows for released in outbox.release()] == [0, 5, 0]
    assert outbox.ledger()[:4] == (16, 13, 3, 0)


def test_epochs_missed_while_down_are_released_in_order_and_once():
    outbox = Site(window=5)
    outbox.add(blobs([A, B]), None, None, None)
    outbox.close(3)
    assert [(r.epoch, r.cells.n_rows) for r in outbox.release()] == [(0, 80), (2, 0)]
    assert outbox.release() == []


@pytest.mark.parametrize(
    ("by_entity", "more"),
    [(True, {}), (False, {"entities": ["x"] * 40}), (True, {"entities": ["x"]})],
)
def test_entities_must_match_the_terms_and_the_rows(by_entity, more):
    outbox = Site(by_entity=by_entity)
    with pytest.raises(InputError, match="entities"):
        outbox.add(blobs([A]), None, more.get("entities"), None)
    assert outbox.ledger().received == 0


STEPS = st.lists(st.one_of(st.integers(0, 60), st.sampled_from(["close", "kill"])), max_size=25)


@given(STEPS, st.booleans(), st.integers(0, 99))
@settings(derandomize=True, deadline=None, max_examples=60)
def test_every_row_is_in_exactly_one_place_through_restarts(steps, by_entity, seed):
    """Group g lies at 100 g, so the rows of each can be counted in the cells."""
    rng, disk = np.random.default_rng(seed), {}
    outbox = Site(window=50, by_entity=by_entity)
    added, released = np.zeros(4), np.zeros(4)

    def by_group(cells):
        return np.bincount(np.rint(cells.mean[:, 0] / 100).astype(int), cells.count, 4)

    for step in steps:
        if step == "kill":
            outbox = Site(disk, window=50, by_entity=by_entity)
        elif step == "close":
            outbox.close(outbox.epoch + 1)
            cells = outbox.release()[0].cells
            assert (cells.count >= 5).all()
            released += by_group(cells)
        else:
            groups = rng.choice(4, step, p=[0.6, 0.3, 0.08, 0.02])
            hosts = rng.integers(12, size=step) if by_entity else None
            outbox.add(np.c_[100.0 * groups, groups], None, hosts, rng.random(step) < 0.2)
            added += np.bincount(groups, minlength=4)
        disk.update(outbox.take_changes())
        waiting = by_group(outbox.waiting_cells())
        gone = added - waiting
        assert (released <= gone).all() if by_entity else (released == gone).all()
        assert outbox.ledger() == (added.sum(), gone.sum(), waiting.sum(), 0)
