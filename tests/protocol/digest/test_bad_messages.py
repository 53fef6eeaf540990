import random

import numpy as np
import pytest
from msgspec.structs import replace

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.agreement.digest import seal
from dsmeans.protocol.agreement.messages import GOSSIP, Ping
from dsmeans.protocol.events import Released
from dsmeans.protocol.wire import format as wire
from dsmeans.protocol.wire.format import BadMessage, deflate
from tests.protocol.consortium import A, B, C, Consortium, NameSigner


@pytest.fixture
def group():
    """a and b agree on epoch 5, and c has been down."""
    group = Consortium()
    group.now = 500.0
    group.run_epoch({"a": [A], "b": [B]}, "ab")
    return group


def digest(site="c", epoch=5, signer=None, count=5, shape=(1, 2)):
    cells = Cells(np.full(shape[0], count), np.ones(shape), np.ones(shape))
    released = Released(epoch, cells, np.zeros(shape[0], dtype=int))
    return seal(released, site, 0, NameSigner(signer or site))


def message(group, **changes):
    """What b says to a peer whose ping does not match, with changes."""
    data = group["b"].receive("a", GOSSIP.encode(Ping(0, is_answer=False)), group.now)
    return GOSSIP.encode(replace(GOSSIP.decode(data), **changes))


def test_a_digest_relayed_by_another_site_is_taken(group):
    group.deliver("b", "a", message(group, digests=[digest()]))
    assert group["a"].window_cells().n_rows == 85


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"signer": "b"}, "not signed by 'c'"),
        ({"site": "a", "epoch": 4, "signer": "b"}, "not signed by 'a'"),
        ({"epoch": 9000}, "future"),
        ({"count": 4}, "under the floor"),
        ({"shape": (1, 3)}, "3 columns"),
        ({"shape": (257, 2)}, "257 cells"),
    ],
)
def test_nothing_is_taken_from_a_message_with_a_bad_digest(group, bad, cause):
    data = message(group, digests=[digest(epoch=4), digest(**bad)])
    with pytest.raises(BadMessage, match=cause):
        group["a"].receive("b", data, group.now)
    assert (group["a"].take_changes(), group["a"].take_events()) == ({}, [])


@pytest.mark.parametrize("unwanted", [{"epoch": 2}, {"epoch": 6}, {"site": "stranger"}])
def test_expired_unfinished_and_strangers_digests_are_left_out(group, unwanted):
    group.deliver("b", "a", message(group, digests=[digest(**unwanted)]))
    assert group["a"].window_cells().n_rows == 80


def test_a_stranger_is_refused_even_if_it_says_nothing_new(group):
    with pytest.raises(BadMessage, match="not a member"):
        group.deliver("stranger", "a", message(group))


def test_a_peer_far_in_the_future_is_refused(group):
    data = group["b"].tick(10_000.0)[0].data
    with pytest.raises(BadMessage, match="future"):
        group.deliver("b", "a", data)


@pytest.mark.parametrize("edition", [b"junk", deflate(b"\x01\x90"), deflate(b"\x02")])
def test_a_bad_model_is_refused(group, edition):
    with pytest.raises(BadMessage):
        group.deliver("b", "a", message(group, edition=edition))


def test_other_versions_and_oversized_messages_are_refused(group, monkeypatch):
    data = message(group)
    with pytest.raises(BadMessage, match="version"):
        group.deliver("b", "a", b"\x02" + data[1:])
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 10)
    with pytest.raises(BadMessage, match="over 10"):
        group.deliver("b", "a", data)


def test_damaged_messages_raise_only_bad_message_and_the_sites_go_on(group):
    group.run_epoch({"a": [A], "b": [B]}, "ab")
    group.sent.clear()
    group.run_epoch({"c": [C]})
    samples = sorted(set(group.sent))
    rng, n_refused = random.Random(0), 0
    for _ in range(5000):
        data = bytearray(rng.choice(samples))
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.randbytes(rng.choice([0, 1, 1, 1, 9]))
        try:
            group["a"].receive("b", bytes(data), group.now)
        except BadMessage:
            n_refused += 1
    assert n_refused > 1000
    group.run_epoch({"a": [A], "b": [B], "c": [C]})
    assert group.agree()
    assert group["a"].model.n_clusters == 3
