"""Scenarios for a few sites. A floor of 1 adds no noise, so a model counts rows exactly."""

import random

import numpy as np
import pytest
from msgspec.structs import replace

from dsmeans.protocol.events import Released, Summed
from dsmeans.protocol.sums.messages import NOTE
from dsmeans.protocol.sums.stock import MAX_PASSES
from dsmeans.protocol.wire.format import BadMessage
from tests.protocol.consortium import A, B, C, D, blobs, id_at
from tests.protocol.sums.pools import Pools, covered


def fed(names="abc", **terms):
    """Sites with 40 rows of a group each."""
    group = Pools(names, **{"min_rows": 1, **terms})
    feed(group)
    return group


def feed(group):
    for place, name in enumerate(group.sites):
        group.add(name, blobs([(A, B, C, D)[place % 4]], seed=[int(group.now), place]))


def assert_each_row_counts_once(group, names=None):
    sites = [group[name] for name in names or group.sites]
    assert group.agree(names)
    assert sites[0].model.n_rows == sum(site.ledger.received for site in sites)
    assert all(site.ledger.released == site.ledger.received for site in sites)


def test_the_model_names_its_contributors_and_not_their_rows():
    group = Pools("abcd")
    group.run_epoch({"a": [A], "b": [A, B], "c": [C]})
    assert group.agree()
    assert group["a"].model.n_clusters == 3
    assert sorted(group["a"].contributions()) == [("a", 0, 40), ("b", 0, None), ("c", 0, None)]
    assert (group["a"].coverage(), group["d"].coverage()) == (1, None)
    assert [released.pooled for released in group.take("a", Released)] == [("a", "b", "c")]


def test_a_site_alone_in_its_roster_fits_at_once():
    group = fed("a")
    group.end_epoch()
    assert group.tick("a") == []
    assert group["a"].model.n_rows == 40


def test_idle_sites_run_no_pool():
    group = fed()
    group.finish_epoch()
    group.notes.clear()
    group.finish_epoch()
    assert group.notes == []


@pytest.mark.parametrize("holder", "abcd")
def test_sites_that_only_dial_one_hub_take_full_part_whoever_has_rows(holder):
    group = Pools("abcd", min_rows=1, window=9)
    for name in "abcd":
        group[name].set_peers([] if name == "a" else ["a"])
    for _ in range(4):
        group.add(holder, blobs([A, B]))
        group.finish_epoch()
        assert_each_row_counts_once(group)


def test_leaders_and_talliers_change_from_epoch_to_epoch():
    group = fed("abcdef")
    for _ in range(6):
        group.run_epoch({"a": [A]})
    talliers = {summed.talliers for summed in group.take("a", Summed)}
    assert {len(each) for each in talliers} == {3}
    assert len({each[0] for each in talliers}) > 2


def test_a_site_that_was_down_adds_its_rows_to_the_next_pool():
    group = fed("abcd")
    group.finish_epoch("abc")
    assert covered(group["a"]) == [("a", 0), ("b", 0), ("c", 0)]
    group.gossip(rounds=4)
    assert (group["d"].ledger.waiting, group["d"].coverage()) == (40, 0)
    feed(group)
    group.finish_epoch()
    assert_each_row_counts_once(group)


def test_a_site_that_is_cut_off_waits_half_the_window_and_then_goes_on_alone():
    group = fed(window=4)
    group.finish_epoch("a")
    assert group["a"].model is None
    group.finish_epoch("a")
    assert group["a"].model.n_rows == 40


def test_both_sides_of_a_partition_count_after_it_and_ids_hold():
    group = fed("abcd", window=9)
    group.finish_epoch()
    ids = [id_at(group["a"], center) for center in (A, B, C, D)]
    feed(group)
    group.finish_epoch("ab", "cd")
    assert group["a"].model.n_rows == group["c"].model.n_rows == 240
    group.finish_epoch()
    assert_each_row_counts_once(group)
    assert [id_at(group["c"], center) for center in (A, B, C, D)] == ids


def test_rows_that_two_pools_took_count_once():
    """The leader opens the last pass, and is cut off before its digest has left."""
    group = fed("abcd", window=9)
    group.end_epoch()
    cut_off = []

    def deliver(sender, receiver, data, usual=group.deliver):
        is_cut = bool(cut_off) and cut_off[0] in (sender, receiver)
        answer = None if is_cut else usual(sender, receiver, data)
        if not cut_off and group[receiver].window_cells().n_rows:
            cut_off.append(receiver)
            return None
        return answer

    group.deliver = deliver
    group.gossip(rounds=95)
    assert sorted(site.model.n_rows for site in group.sites.values()) == [120, 120, 120, 160]
    cut_off[0] = None
    group.finish_epoch()
    assert_each_row_counts_once(group)


@pytest.mark.parametrize("returns", [True, False])
@pytest.mark.parametrize("role", ["leader", "tallier"])
def test_a_pool_outlives_whoever_fails_as_a_pass_is_opened(role, returns):
    group, victims = fed("abcde"), []

    def fail_once(sender, receiver, note):
        if note.to_open and note.key.number == 2 and not victims:
            victims.append(sender if role == "leader" else receiver)
            group.start(victims[0])
            return True
        return not returns and bool({sender, receiver} & set(victims))

    group.intercept = fail_once
    group.finish_epoch()
    assert victims
    assert_each_row_counts_once(group, [n for n in "abcde" if returns or n not in victims])


def test_a_tallier_that_is_in_contact_and_gives_no_share_is_replaced():
    group, mute = fed("abcde"), []

    def loses_shares_of_one(sender, receiver, note):
        mute.extend([sender] if note.share and not mute else [])
        return note.share is not None and sender in mute

    group.intercept = loses_shares_of_one
    group.finish_epoch()
    assert_each_row_counts_once(group)


def test_too_few_rows_join_the_next_epochs_and_are_only_counted_meanwhile():
    group = Pools(window=40)
    for epoch in range(8):
        for name in "abc":
            group.add(name, blobs([A], 2, seed=[epoch, ord(name)]))
        group.run_epoch({})
        if group["a"].model:
            break
    assert 3 <= epoch <= 6
    assert group["a"].ledger.released == 2 * (epoch + 1)
    assert {s.kind for s in group.take("a", Summed) if 0 < s.epoch < epoch} == {"RowCount"}


def test_rows_that_stay_too_few_expire():
    group = Pools(window=2)
    group.add("a", blobs([A], 3))
    for _ in range(3):
        group.run_epoch({})
    assert (group["a"].model, group["a"].ledger) == (None, (3, 0, 0, 3))


def test_a_window_of_one_epoch_still_starts_from_the_last_cells():
    group = Pools(window=1)
    for _ in range(3):
        group.take("a", Summed)
        group.run_epoch(dict.fromkeys("abc", (A, B)))
    assert {summed.kind for summed in group.take("a", Summed)} == {"Centres"}
    assert (group["a"].model_epoch, group["a"].model.n_clusters) == (2, 2)


def test_one_sites_higher_floor_holds_for_the_pool():
    group = Pools()
    group.start("c", min_rows=20)
    group.run_epoch(dict.fromkeys("abc", (A, B)))
    assert group["a"].window_cells().count.min() >= 20


def test_rows_go_into_a_bounded_number_of_passes_through_restarts():
    group = fed(window=50)
    group.intercept = lambda sender, receiver, note: note.share is not None
    for _ in range(8):
        group.finish_epoch()
        group.start("a")
    passes = [summed for summed in group.take("a", Summed) if summed.kind != "RowCount"]
    assert len(passes) == MAX_PASSES


def test_a_newcomer_reads_digests_that_were_made_under_the_old_roster():
    group = fed("bcd", window=9)
    group.finish_epoch()
    group.roster = tuple("abcd")
    for name in "bcd":
        group[name].set_roster("abcd", group.now)
        group[name].set_peers("abcd")
    group.start("a")
    feed(group)
    group.finish_epoch()
    for name in "ab":
        group.start(name)
    group.finish_epoch()
    assert_each_row_counts_once(group)
    assert covered(group["a"]) == [("a", 1), *((name, e) for name in "bcd" for e in (0, 1))]


@pytest.mark.parametrize("seed", range(8))
def test_each_row_counts_once_under_kills_and_a_network_that_does_anything(seed):
    rng, group, in_flight = random.Random(seed), Pools("abcde", seed, min_rows=1, window=20), []
    for step in range(1500):
        name, action = rng.choice("abcde"), rng.random()
        if step % 300 == 0:
            feed(group)
            group.end_epoch()
        elif action < 0.015:
            group.start(name)
        elif action < 0.15:
            group.now += 0.9
            in_flight += [(name, peer, data) for peer, data in group.tick(name)]
        elif in_flight:
            at = rng.choice([-1, -1, -1, rng.randrange(len(in_flight))])
            sender, receiver, data = in_flight[at] if rng.random() < 0.1 else in_flight.pop(at)
            if rng.random() < 0.9 and (answer := group.deliver(sender, receiver, data)):
                in_flight.append((receiver, sender, answer))
    for _ in range(2):
        group.finish_epoch()
    for message in in_flight:
        group.converse(*message)
    group.finish_epoch()
    assert_each_row_counts_once(group)


def held_back(group, field):
    """The first note with this field, which its receiver has not had."""
    group.intercept = lambda sender, receiver, note: getattr(note, field) is not None
    group.end_epoch()
    while not (found := [n for n in group.notes if getattr(n[2], field) is not None]):
        group.gossip(rounds=1)
    return found[0]


@pytest.mark.parametrize(
    ("field", "change", "cause"),
    [
        ("request", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "not signed"),
        ("partial", lambda partial: replace(partial, vector=b"short"), "does not hold"),
        ("partial", lambda partial: replace(partial, covered={0: b"\x07"}), "not theirs"),
        ("to_open", lambda turnout: replace(turnout, members=b"\xff"), "outside the roster"),
        ("to_open", lambda turnout: replace(turnout, salts=b""), "one salt for each"),
        ("share", lambda share: share[:-5], "does not hold"),
    ],
)
def test_nothing_is_taken_from_a_bad_note(field, change, cause):
    group = fed()
    sender, receiver, note = held_back(group, field)
    bad = NOTE.encode(replace(note, **{field: change(getattr(note, field))}))
    with pytest.raises(BadMessage, match=cause):
        group[receiver].receive(sender, bad, group.now)
    assert (group[receiver].take_changes(), group[receiver].take_events()) == ({}, [])


def test_damaged_notes_raise_only_bad_message():
    group, rng = fed(), np.random.default_rng(0)
    sender, receiver, note = held_back(group, "partial")
    data, n_refused = NOTE.encode(note), 0
    for place in range(1, 70):
        damaged = data[:place] + rng.bytes(1) + data[place + 1 :]
        try:
            group[receiver].receive(sender, damaged, group.now)
        except BadMessage:
            n_refused += 1
    assert n_refused > 10
