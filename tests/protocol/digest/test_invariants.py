"""The invariants, under a network that repeats, delays, reorders and loses messages."""

import random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dsmeans.protocol.agreement.digest import unseal
from dsmeans.protocol.events import ModelChanged, Released
from tests.protocol.consortium import A, B, C, Consortium, D, blobs

NAMES = "abcd"
seeded = settings(derandomize=True, deadline=None, max_examples=15)


def run_in_chaos(seed, **terms):
    """Four epochs in which any message may come at any later time, and sites are killed."""
    rng, group = random.Random(seed), Consortium(NAMES, **terms)
    in_flight, all_rows = [], []
    for step in range(400):
        name, action = rng.choice(NAMES), rng.random()
        if step % 100 == 99:
            group.end_epoch()
        elif action < 0.08:
            rows = blobs(rng.sample([A, B, C, D], 2), rng.choice([2, 9, 30]), seed=[seed, step])
            hosts = [f"host-{rng.randrange(9)}" for _ in rows] if group.terms.by_entity else None
            group.add(name, rows, entities=hosts)
            all_rows.append(rows)
        elif action < 0.1:
            group.start(name)
        elif action < 0.4:
            group.now += 0.9
            in_flight += [(name, peer, data) for peer, data in group.tick(name)]
        elif in_flight:
            at = rng.choice([-1, -1, rng.randrange(len(in_flight))])
            sender, receiver, data = in_flight[at] if rng.random() < 0.3 else in_flight.pop(at)
            if rng.random() < 0.9 and (answer := group.deliver(sender, receiver, data)):
                in_flight.append((receiver, sender, answer))
    group.gossip()
    return group, in_flight, np.concatenate(all_rows)


def digests_sent(group):
    return [
        unseal(data, group.terms, 256)
        for data in {d for m in group.gossip_sent() for d in m.digests}
    ]


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 9]))
@seeded
def test_all_sites_end_with_the_same_digests_and_the_same_model(seed, window):
    group, stale_messages, _ = run_in_chaos(seed, window=window)
    assert group.agree()
    released = [(n, e) for n in NAMES for e in group.events[n] if isinstance(e, Released)]
    expected = sorted(
        (name, event.epoch, event.cells.n_rows)
        for name, event in released
        if event.epoch >= group["a"].epoch - window
    )
    n_rows = sum(rows for _, _, rows in expected)
    for name in NAMES:
        assert group[name].window_cells().n_rows == n_rows
        if n_rows and not group[name].kept_ids():
            assert sorted(group[name].contributions()) == expected
            assert group[name].model.n_rows == n_rows

    hashes = [group[name].model_hash for name in NAMES]
    for message in stale_messages:
        group.converse(*message)
    assert [group[name].model_hash for name in NAMES] == hashes
    assert group.agree()


@given(st.integers(0, 10**6))
@seeded
def test_a_sites_events_always_add_up_to_its_model(seed):
    group, _, _ = run_in_chaos(seed, window=2)
    for name in NAMES:
        ids = set()
        for changed in group.take(name, ModelChanged):
            renames = {e.others[0]: e.id for e in changed.events if e.kind == "renamed"}
            ids -= {e.id for e in changed.events if e.kind == "died"}
            ids -= {i for e in changed.events if e.kind == "merged" for i in e.others}
            ids = {renames.get(id_, id_) for id_ in ids}
            ids |= {e.id for e in changed.events if e.kind == "born"}
            ids |= {i for e in changed.events if e.kind == "split" for i in e.others}
            assert ids == set(changed.model.clusters)


@given(st.integers(0, 10**6), st.sampled_from([5, 12]), st.booleans())
@seeded
def test_the_bytes_sent_hold_only_cells_above_the_floor(seed, floor, by_entity):
    floor = 5 if by_entity else floor
    group, _, rows = run_in_chaos(seed, window=9, min_rows=floor, by_entity=by_entity)
    digests = digests_sent(group)
    places = [(digest.site, digest.epoch) for digest in digests]
    assert len(set(places)) == len(places), "a digest was rebuilt"
    for name in NAMES:
        counted, released = (
            sum(d.n_rows for d in digests if d.site == name),
            group[name].ledger.released,
        )
        assert counted <= released if by_entity else counted == released
    assert sum(group[name].ledger.received for name in NAMES) == len(rows)

    for cells in (digest.cells for digest in digests):
        assert (cells.count >= floor).all()
    assert not any(b"host-" in message for message in group.sent)


def test_all_else_that_is_sent_derives_from_released_cells():
    """Two runs that differ only in a withheld row send the very same bytes."""

    def bytes_sent(secret):
        group = Consortium("ab")
        group.add("a", np.vstack([np.repeat([A, B], 20, axis=0), [secret]]))
        group.run_epoch({"b": [C]}, "a", "b")
        group.run_epoch({"b": [C]})
        assert group["a"].ledger.waiting == 1
        assert any(gossip.edition for gossip in group.gossip_sent())
        return group.sent

    assert bytes_sent((17.25, 90.5)) == bytes_sent((-60.125, 33.0))
