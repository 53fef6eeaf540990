"""Rows with times of their own, and quiet spells, under `sums` and `digest`."""

import numpy as np
import pytest

from dsmeans.clustering.from_cells import FitOptions
from dsmeans.protocol.events import Summed
from dsmeans.protocol.release.lateness import strata_by_lateness
from dsmeans.protocol.setup import Terms
from dsmeans.protocol.sums.passes.question import Rules
from dsmeans.protocol.sums.passes.spans import plan_spans
from dsmeans.protocol.sums.stock import MAX_PASSES
from tests.dated import DAY, LAST_WEEK, MARCH, ORDERS, has_just, month
from tests.protocol.consortium import EPOCH_SECONDS, A, B, C, Consortium, D, blobs, id_at
from tests.protocol.sums.pools import Pools

both_protocols = pytest.mark.parametrize("kind", [Pools, Consortium])


def test_a_stratum_is_an_eighth_of_the_window():
    terms = Terms((), epoch_seconds=1000, window=16)
    times = np.array([100_500, 100_200, 99_900, 98_999, 85_000, 84_999.0])
    strata, untimely = strata_by_lateness(times, 100_100, 100, terms)
    assert (strata.tolist(), untimely) == ([-1, 0, 0, 1, 7, -1], (1, 1))


@both_protocols
def test_late_rows_count_once_and_leave_with_their_own_epoch(kind):
    group, sizes = kind("ab", by_time=True, min_rows=1), []
    for epoch in range(5):
        group.add("a", blobs([A, B], seed=epoch), times=np.full(80, group.now))
        if epoch == 2:
            late = group.now - EPOCH_SECONDS * np.array([1, 2, 3]).repeat(60)
            group.add("b", blobs([C, D, (90, 90)], 60), times=late)
            group.start("b")
        group.end_epoch()
        group.gossip(rounds=40)
        assert group.agree()
        sizes.append((group["a"].model.n_clusters, group["a"].model.n_rows))
    assert sizes == [(2, 80), (2, 160), (4, 360), (3, 300), (2, 240)]
    assert group["b"].ledger == (120, 120, 0, 0)
    assert len(group.take("b", Summed)) <= MAX_PASSES


def test_thin_strata_join_those_that_are_less_late():
    rules = Rules(2, 5, FitOptions(), 4, False)
    rows = 8 * rules.cell_rows * np.array([0, 0.5, 1, 1, 0.3, 0.6, 0.6, 0])
    assert plan_spans(rows, 3, rules) == [0, 1, 1, 3, 3, 5, 5, 5]
    assert plan_spans(rows, 50, rules) == [0, 1, 1, 1, 1, 1, 1, 1]


def test_a_few_stragglers_invent_no_cluster_between_the_others():
    group, rng = Pools("ab", by_time=True, window=8), np.random.default_rng(0)
    for epoch in range(3):
        for name in "ab":
            late = rng.integers(1, 5, 160) * (rng.random(160) < 0.15)
            rows = blobs([A, B, C, D], seed=[epoch, ord(name)])
            group.add(name, rows, times=group.now - EPOCH_SECONDS * late)
        group.end_epoch()
        group.gossip()
        assert has_just(group["a"].model, [A, B, C, D])


def with_backlogs(kind):
    """Sites that start just after the month's end, with epochs of a day."""
    group = kind("", by_time=True, epoch_seconds=DAY, window=7)
    group.now, group.roster = MARCH + 30 * DAY + 60.0, ("a", "b")
    for name in "ab":
        group.start(name, backlog_seconds=5)
    return group


@both_protocols
@pytest.mark.parametrize("order", ORDERS)
def test_a_backlog_of_a_month_gives_its_last_week_at_once(kind, order):
    group, (rows, times, sites) = with_backlogs(kind), month(order)
    for batch in np.array_split(np.arange(len(rows)), 8):
        for index, name in enumerate("ab"):
            own = batch[sites[batch] == index]
            group.add(name, rows[own], times=times[own])
        group.gossip(rounds=2)
    group.gossip(rounds=60)
    assert group.agree()
    assert has_just(group["a"].model, LAST_WEEK)
    assert group["a"].model.n_rows == pytest.approx(7 * 240, rel=0.1)


@both_protocols
def test_a_later_sites_backlog_joins_in_the_same_epoch_and_only_once(kind):
    group = with_backlogs(kind)
    for name, places in [("a", [A, B]), ("b", [C]), ("b", [D])]:
        group.add(name, rows := blobs(places, 100), times=np.full(len(rows), group.now - DAY))
        group.start(name, backlog_seconds=5)
        group.gossip(rounds=80)
    assert group.agree() and has_just(group["a"].model, [A, B, C])
    assert group["b"].ledger == (200, 100, 100, 0)
    group.now += DAY
    group.gossip(rounds=80)
    assert group.agree() and has_just(group["a"].model, [A, B, C, D])


@both_protocols
def test_kept_clusters_outlive_a_restart_but_not_a_members_removal(kind):
    group = kind("abc", window=1, min_rows=1)
    group.run_epoch({"a": [A, B], "b": [A, B], "c": [C]})
    ids = [id_at(group["a"], place) for place in (A, B, C)]
    for _ in range(2):
        group.add("a", blobs([A], 20))
        group.end_epoch()
        group.gossip(rounds=40)
        group.start("b")
    assert group.agree() and group["b"].kept_ids() == [0, 1, 2]
    assert [id_at(group["b"], place) for place in (A, B, C)] == ids
    assert {c.epoch for c in group["b"].contributions()} == {0}
    for name in "ab":
        group[name].set_roster("ab", group.now)
    group.gossip("ab")
    assert has_just(group["b"].model, [A])
