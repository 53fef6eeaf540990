from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dsmeans.errors import InputError
from dsmeans.node.config import identity
from dsmeans.node.config.consortium import Consortium, Member
from dsmeans.node.config.identity import Certificate, issue_certificate, keyring
from dsmeans.node.gossip.roster import Roster

EXPIRES = datetime.now(UTC) + timedelta(days=1)


def test_two_members_make_the_same_stream_from_their_certificates_and_a_third_does_not():
    keys = {name: Ed25519PrivateKey.generate() for name in "abc"}
    roster = {name: Certificate(issue_certificate(keys[name], name, EXPIRES)) for name in keys}
    a, b, c = (keyring(key, roster) for key in keys.values())
    assert a.stream("b", b"pass", 32) == b.stream("a", b"pass", 32) != c.stream("a", b"pass", 32)
    assert a.stream("b", b"pass", 32) != a.stream("b", b"next", 32)


def test_a_certificate_with_no_key_for_masks_does_for_digest_and_is_named_under_sums(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_MASK_KEY", "urn:other:")
        pem = issue_certificate(Ed25519PrivateKey.generate(), "old", EXPIRES)
    terms = {"columns": ("x",), "members": (Member(name="old", certificate=pem),)}
    assert Roster.of(Consortium(**terms), "old").peers == []
    with pytest.raises(InputError, match=r"'old' has no key.*upgrade.*dsmeans join"):
        Roster.of(Consortium(**terms, protocol="sums"), "old")
