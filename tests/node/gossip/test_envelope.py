import random
from contextlib import suppress

from dsmeans.node.gossip.envelope import Envelope, Refused, decode, encode
from dsmeans.protocol.wire.format import BadMessage
from tests.node.harness import CHARTER
from tests.node.sites import Sites


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 1, 4, 99])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
    return bytes(data)


def test_a_damaged_envelope_is_refused_or_well_formed():
    rng, refused = random.Random(0), 0
    valid = encode(Envelope(clock=1.0, charter_hash="h", charter=CHARTER, message=b"hello"))
    for _ in range(20_000):
        try:
            found = decode(mutated(valid, rng))
        except Refused:
            refused += 1
        else:
            assert decode(encode(found)) == found
    assert 10_000 < refused < 20_000


def test_deep_nesting_is_refused():
    with suppress(Refused):
        decode(b"\x82\xa1x" + b"\x91" * 200_000 + b"\x01\xa7version\x01")
        raise AssertionError("accepted")


def test_damaged_messages_raise_only_bad_message_and_add_no_rows(tmp_path):
    with Sites(tmp_path) as sites:
        sites.add("a", 0)
        sites.run(epochs=1)
        rng, refused = random.Random(0), 0
        messages = sorted({data for sender, data in sites.sent if sender == "a"}, key=len)[-4:]
        for _ in range(3_000):
            try:
                sites["b"].receive("a", mutated(rng.choice(messages), rng), sites.now)
            except BadMessage:
                refused += 1
        assert refused > 1_500
        assert sites["b"].site.window_cells().n_rows == 100
