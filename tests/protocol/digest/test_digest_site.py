"""Scenarios for a few sites, each read from top to bottom."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from dsmeans.errors import InputError
from dsmeans.protocol.agreement import difference
from dsmeans.protocol.events import ModelChanged, Released
from tests.protocol.consortium import A, B, C, Consortium, D, blobs, id_at

OWN_GROUPS = {"a": [A], "b": [B], "c": [C]}
FAR = (-40, -40)


def events_at(group, name):
    return [event for changed in group.take(name, ModelChanged) for event in changed.events]


def covered(site):
    return {(c.site, c.epoch) for c in site.contributions() if c.rows}


def test_sites_with_different_groups_reach_one_model_with_one_refit():
    group = Consortium()
    group.run_epoch(OWN_GROUPS)
    assert group.agree()
    assert group["a"].model.n_clusters == 3
    assert sorted(group["a"].contributions()) == [("a", 0, 40), ("b", 0, 40), ("c", 0, 40)]
    assert group["a"].peer_hashes == dict.fromkeys("bc", group["a"].model_hash)
    assert [len(group.take(name, ModelChanged)) for name in "abc"] == [1, 1, 1]


def test_a_site_alone_fits_at_once():
    group = Consortium("a")
    group.add("a", blobs([A, B]))
    group.end_epoch()
    assert group.tick("a") == []
    assert group["a"].model.n_clusters == 2


def test_a_site_that_only_dials_one_peer_takes_full_part():
    group = Consortium()
    for name, peers in {"a": ["b"], "b": [], "c": ["b"]}.items():
        group[name].set_peers(peers)
    group.run_epoch(OWN_GROUPS)
    assert group.agree()
    assert group["a"].model.n_clusters == 3


def test_the_rest_go_on_without_a_site_and_its_late_digest_counts():
    group = Consortium()
    group.run_epoch(OWN_GROUPS, "ab")
    assert group.agree("ab")
    assert covered(group["a"]) == {("a", 0), ("b", 0)}
    group.gossip()
    assert group.agree()
    assert covered(group["a"]) == {("a", 0), ("b", 0), ("c", 0)}
    assert sorted(group["a"].model.ids) == [0, 1, 2]


def test_a_site_that_reaches_nobody_still_makes_a_model():
    group = Consortium()
    group.start("a")
    group.run_epoch({"a": [A, B]}, "a")
    group.gossip("a")
    assert group["a"].model.n_clusters == 2


def test_all_sites_see_a_cluster_born_and_die_and_its_id_is_not_used_again():
    group = Consortium(window=2)
    steady = {"a": [A, B], "b": [A, B], "c": [A, B]}
    group.run_epoch(steady)
    for name in "abc":
        assert [e.kind for e in events_at(group, name)] == ["born", "born"]
    for chunks, expected in [
        (steady | {"c": [A, C]}, [("born", 2)]),
        (steady, []),
        (steady, [("died", 2)]),
        (steady | {"b": [D]}, [("born", 3)]),
    ]:
        group.run_epoch(chunks)
        for name in "abc":
            assert [(e.kind, e.id) for e in events_at(group, name)] == expected


def test_digests_and_records_leave_with_the_window():
    group = Consortium(window=2)
    for _ in range(5):
        group.run_epoch(OWN_GROUPS)
    assert covered(group["a"]) == {(name, epoch) for name in "abc" for epoch in (3, 4)}
    assert sum(key.startswith("digest/") for key in group.disks["a"]) == 6


def test_the_last_model_stays_when_rows_stop_and_a_newcomer_gets_it():
    group = Consortium(window=1)
    group.run_epoch({"a": [A], "b": [B]}, "ab")
    group.run_epoch({})
    assert group.agree()
    assert (group["c"].model.n_clusters, group["c"].model_epoch) == (2, 0)


def test_after_a_partition_old_ids_hold_and_the_losers_are_told_of_renames():
    group = Consortium("abcd")
    shared = {name: [A, B] for name in "abcd"}
    group.run_epoch(shared)
    old_ids = [id_at(group["a"], center) for center in (A, B)]
    apart = shared | {"a": [A, B, C], "d": [A, B, D]}
    for _ in range(2):
        group.run_epoch(apart, "abc", "d")
    assert id_at(group["a"], C) == id_at(group["d"], D) == 2
    group.take("a", ModelChanged), group.take("d", ModelChanged)

    group.gossip()
    assert group.agree()
    assert [id_at(group["d"], center) for center in (A, B, C, D)] == [*old_ids, 2, 3]
    assert [(e.kind, e.id) for e in events_at(group, "a")] == [("born", 3)]
    assert ("renamed", 3, (2,)) in [(e.kind, e.id, e.others) for e in events_at(group, "d")]


def test_new_ids_start_above_those_of_both_sides_of_a_partition():
    group = Consortium(window=1)
    shared = {name: [A, B] for name in "abc"}
    group.run_epoch(shared)
    for chunks in (shared | {"c": [A, B, C, D]}, shared):
        group.run_epoch(chunks, "ab", "c")
    group.run_epoch(shared | {"a": [A, B, FAR]})
    assert group.agree()
    assert id_at(group["a"], FAR) == 4


def test_a_newcomer_with_the_most_rows_does_not_reset_the_ids():
    group = Consortium()
    group.run_epoch({"a": [A], "b": [A]}, "ab")
    group.run_epoch({"a": [A, B], "b": [A]}, "ab")
    group.add("c", blobs([C], 1000))
    group.end_epoch()
    group.gossip("c")
    assert id_at(group["c"], C) == 0
    group.gossip()
    assert group.agree()
    assert [id_at(group["c"], center) for center in (A, B, C)] == [0, 1, 2]


def test_sites_whose_arithmetic_differs_still_agree_byte_for_byte():
    group = Consortium()
    site = group["c"]
    site.terms = replace(site.terms, fit=replace(site.terms.fit, scale=False))
    for _ in range(2):
        group.run_epoch({"a": [A, B], "b": [B], "c": [C]})
        assert group.agree()
    assert sum(len(group.take(name, ModelChanged)) for name in "abc") > 6


def test_a_job_overtaken_by_a_new_roster_is_ignored():
    group = Consortium()
    for name, centers in OWN_GROUPS.items():
        group.add(name, blobs(centers))
    group.end_epoch()
    for peer, data in group["a"].tick(group.now):
        group.converse("a", peer, data)
    job = group["a"].take_job()
    assert group["a"].take_job() is None
    group["a"].set_roster("ab", group.now)
    group["a"].finish(job, job.run(), group.now)
    assert group["a"].model is None


def test_lineages_join_even_if_every_refit_outlasts_its_epoch():
    group = Consortium()
    group.run_epoch({"a": [A], "b": [B], "c": [C]}, "a", "b", "c")
    assert [id_at(group[name], center) for name, (center,) in OWN_GROUPS.items()] == [0, 0, 0]
    jobs = {}
    group.work = group.commit
    for epoch in range(16):
        group.run_epoch(OWN_GROUPS)
        # Each refit takes three epochs, and no two sites start theirs on the same digests.
        name = "abc"[epoch % 3]
        if job := jobs.get(name):
            group[name].finish(job, job.run(), group.now)
        jobs[name] = group[name].take_job()
    ids = {tuple(id_at(group[name], center) for center in (A, B, C)) for name in "abc"}
    assert len(ids) == 1
    assert min(group[name].model_epoch for name in "abc") >= 10


def test_a_removed_member_leaves_the_model():
    group = Consortium()
    group.run_epoch(OWN_GROUPS)
    group["a"].set_roster("ab", group.now)
    # Until b learns of the change too, the two still trade digests, and c's stay out.
    group.run_epoch(OWN_GROUPS, "ab")
    assert covered(group["a"]) == {("a", 0), ("b", 0), ("a", 1), ("b", 1)}
    assert covered(group["b"]) == covered(group["a"]) | {("c", 0)}
    group["b"].set_roster("ab", group.now)
    group.gossip("ab")
    assert group.agree("ab")
    assert group["b"].model.n_clusters == 2
    assert not any(key.endswith("/c") for key in group.disks["b"])


def test_a_site_struck_off_its_own_roster_runs_on_and_sends_none_of_its_cells():
    group = Consortium()
    for name in "abc":
        group[name].set_roster("ab", group.now)
    group.run_epoch(OWN_GROUPS, "ab", "c")
    assert group["c"].window_cells().n_rows == 0


def test_a_restart_loses_nothing_and_repeats_nothing():
    group = Consortium()
    group.run_epoch(OWN_GROUPS)
    group.add("a", blobs([D]))
    model_hash = group["a"].model_hash
    group.take("a", Released)
    group.start("a")
    assert (group["a"].model_hash, group["a"].settled, group.events["a"]) == (model_hash, True, [])
    group.run_epoch({})
    assert [(r.epoch, r.cells.n_rows) for r in group.take("a", Released)] == [(1, 40)]
    assert group.agree()


def test_a_site_that_is_held_back_releases_nothing():
    group = Consortium()
    group["a"].may_release = False
    group.run_epoch(OWN_GROUPS)
    assert covered(group["b"]) == {("b", 0), ("c", 0)}
    group["a"].may_release = True
    group.gossip()
    assert covered(group["b"]) == {("a", 0), ("b", 0), ("c", 0)}


def test_a_site_that_lost_its_disk_gets_its_own_digests_back():
    group = Consortium()
    group.run_epoch(OWN_GROUPS)
    group.disks["a"] = {}
    group.start("a", incarnation=77)
    group.run_epoch({})
    assert group.agree()
    assert ("a", 0) in covered(group["a"])


def test_of_two_digests_for_one_place_all_sites_keep_the_same():
    group = Consortium()
    group.add("a", blobs([A]))
    backup = copy.copy(group.disks["a"])
    group.run_epoch(OWN_GROUPS)
    group.disks["a"] = backup
    group.start("a")
    group.gossip("a")
    group.gossip()
    assert group.agree()
    assert group["b"].window_cells().n_rows in (120, 160)


def test_a_catch_up_comes_in_messages_that_fit_the_budget(monkeypatch):
    group = Consortium(window=6)
    for _ in range(6):
        group.run_epoch({"a": [A, B, C], "b": [A, B, C]}, "ab")
    monkeypatch.setattr(difference, "DIGEST_BUDGET_BYTES", 400)
    group.sent.clear()
    group.gossip()
    assert group.agree()
    digests = [gossip.digests for gossip in group.gossip_sent()]
    assert 0 < max(sum(map(len, each)) for each in digests) <= 400


def test_idle_sites_send_little():
    group = Consortium()
    group.run_epoch(OWN_GROUPS)
    group.sent.clear()
    group.gossip(rounds=1)
    assert len(group.sent) == 6
    assert max(map(len, group.sent)) < 16


def test_a_clock_set_back_reopens_no_epoch_and_does_not_stop_gossip():
    group = Consortium()
    group.run_epoch(OWN_GROUPS)
    assert group["a"].tick(5.0)
    assert (group["a"].epoch, group["a"].deadline) == (1, 6.0)


def test_a_digest_from_a_clock_a_moment_ahead_is_taken_once_the_epoch_closes():
    group = Consortium("ab")
    group.add("a", blobs([A]))
    ((_, data),) = group["a"].tick(100.0)
    reply = group["b"].receive("a", data, 99.9)
    assert group["a"].receive("b", reply, 100.0) is None
    group.run_epoch({})
    assert group["b"].window_cells().n_rows == 40


def test_bad_rows_are_refused_whole():
    group = Consortium()
    with pytest.raises(InputError, match="row 1, column 0"):
        group.add("a", np.array([[0, 0], [np.inf, 0]]))
    assert group["a"].ledger.received == 0


@pytest.mark.parametrize("stratum", [1, 3])
def test_strata_reach_the_other_sites(stratum):
    group = Consortium()
    group.add("a", blobs([A, B]), strata=np.repeat([0, stratum], 40))
    group.run_epoch({"b": [C]})
    upper = group["c"].window_cells(stratum=stratum)
    assert (upper.n_rows, group["c"].window_cells(stratum=0).n_rows) == (40, 80)
    np.testing.assert_allclose(upper.pooled().mean[0], B, atol=1)


@pytest.mark.parametrize(("n_each", "is_thin"), [(40, True), (600, False)])
def test_sites_too_thin_for_the_protocol_say_so(n_each, is_thin):
    group = Consortium("ab")
    for name in "ab":
        group.add(name, blobs([A], n_each))
    group.run_epoch({})
    assert ("thin" in (group["a"].doubt() or "")) == is_thin
