"""What the gossip port refuses. After each refusal the node must still answer a member."""

import http.client
import math
import ssl
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import msgspec
import numpy as np
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from dsmeans.clustering.cells import Cells
from dsmeans.errors import InputError
from dsmeans.node.config.consortium import read_consortium
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.identity import (
    Certificate,
    Signer,
    create_key,
    issue_certificate,
    load_key,
)
from dsmeans.node.gossip import envelope
from dsmeans.node.gossip.envelope import MAX_ENVELOPE_BYTES, Envelope, hash_charter
from dsmeans.node.gossip.tls import client_context
from dsmeans.protocol.agreement.digest import seal
from dsmeans.protocol.agreement.messages import GOSSIP
from dsmeans.protocol.events import Released
from dsmeans.protocol.registry import PROTOCOLS
from dsmeans.protocol.setup import Setup
from dsmeans.protocol.wire.rounding import round_cells
from tests.node.harness import CHARTER, Nodes, edit, without

TOMORROW = datetime.now(UTC) + timedelta(days=1)
HUNG_UP = (ssl.SSLError, ConnectionError)


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    """Only `a` runs. The tests speak as the other members."""
    with Nodes(tmp_path_factory.mktemp("listener"), CHARTER) as nodes:
        nodes.join("a")
        for name in ("b", "c", "leaver"):
            nodes.join(name, listens=False)
        nodes.join("lapsed", listens=False, days=-1)
        nodes.launch("a")
        yield nodes


@pytest.fixture(autouse=True)
def the_node_goes_on(nodes):
    yield
    assert send(nodes, wrapped())[0] == 200
    assert nodes.status("a")["model_hash"] is None


def wrapped(**fields):
    usual = {"clock": time.time(), "charter_hash": hash_charter(CHARTER)}
    return envelope.encode(Envelope(**usual | fields))


def context_of(nodes, folder):
    return client_context(folder, read_consortium(nodes.path).roster()["a"])


def connect(nodes, context):
    address = read_consortium(nodes.path).addresses()["a"]
    return closing(http.client.HTTPSConnection(*address, context=context, timeout=120))


def post(connection, body, headers=None):
    connection.request("POST", envelope.PATH, body, headers or {})
    response = connection.getresponse()
    return response.status, response.read()


def send(nodes, body, headers=None):
    with connect(nodes, context_of(nodes, nodes.folder("b"))) as connection:
        status, reply = post(connection, body, headers)
    return status, envelope.decode(reply).refusal


def certificate_for(key, issuer_key, issuer, *, ca=False):
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(f"CN={issuer}"),
        subject_name=x509.Name.from_rfc4514_string("CN=guest"),
        public_key=key.public_key(),
        serial_number=1,
        not_valid_before=TOMORROW - timedelta(days=2),
        not_valid_after=TOMORROW,
    ).add_extension(x509.BasicConstraints(ca, None), critical=True)
    return builder.sign(issuer_key, None).public_bytes(Encoding.PEM).decode()


def gossip_with(nodes, *, site="b", signer="b", epochs_ahead=0, mean=1.0):
    """A message from `b` that carries one digest."""
    roster, terms = tuple(read_consortium(nodes.path).roster()), CHARTER.terms()
    own = PROTOCOLS["digest"](Setup("b", terms, roster), time.time())
    gossip = GOSSIP.decode(own.tick(time.time())[0].data)
    cells = round_cells(Cells(np.array([10.0]), np.ones((1, 2)), np.zeros((1, 2))))
    cells.mean[0, 0] = mean
    released = Released(own.epoch - 1 + epochs_ahead, cells, np.array([0]))
    digest = seal(released, site, 0, Signer(load_key(nodes.folder(signer).key), {}))
    return GOSSIP.encode(msgspec.structs.replace(gossip, digests=[digest]))


def test_no_certificate(nodes):
    context = ssl.create_default_context(cafile=nodes.folder("a").certificate)
    context.check_hostname = False
    context.verify_flags = ssl.VERIFY_DEFAULT
    with pytest.raises(HUNG_UP) as raised, connect(nodes, context) as connection:
        post(connection, wrapped())
    assert not isinstance(raised.value, ssl.SSLCertVerificationError)


@pytest.mark.parametrize("kind", ["unlisted", "a member's name", "signed by a member"])
def test_certificates_that_the_roster_lacks(nodes, tmp_path, kind):
    folder = SiteFolder(tmp_path)
    key = create_key(folder.key)
    if kind == "signed by a member":
        pem = certificate_for(key, load_key(nodes.folder("b").key), "b")
        pem += nodes.folder("b").certificate.read_text()
    else:
        pem = issue_certificate(key, "guest" if kind == "unlisted" else "b", TOMORROW)
    folder.certificate.write_text(pem)
    with pytest.raises(HUNG_UP), connect(nodes, context_of(nodes, folder)) as connection:
        post(connection, wrapped())


def test_a_certificate_that_could_sign_for_others_cannot_be_listed(tmp_path):
    key = create_key(tmp_path / "key")
    with pytest.raises(InputError, match="must not be a CA"):
        Certificate(certificate_for(key, key, "guest", ca=True))


def test_an_expired_certificate(nodes):
    context = context_of(nodes, nodes.folder("lapsed"))
    with pytest.raises(HUNG_UP), connect(nodes, context) as connection:
        post(connection, wrapped())


def test_older_tls_and_plaintext(nodes):
    context = context_of(nodes, nodes.folder("b"))
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises(HUNG_UP), connect(nodes, context) as connection:
        post(connection, wrapped())
    address = read_consortium(nodes.path).addresses()["a"]
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        post(http.client.HTTPConnection(*address), wrapped())


def test_a_removed_member_is_cut_off_even_on_an_open_connection(nodes):
    context = context_of(nodes, nodes.folder("leaver"))
    with connect(nodes, context) as connection:
        assert post(connection, wrapped())[0] == 200
        edit(nodes.path, without("leaver"))
        nodes.wait_for(lambda: post(connection, wrapped())[0] == 403, "the cut")

    def handshake_fails():
        try:
            with connect(nodes, context) as connection:
                assert post(connection, wrapped())[0] == 403
        except ConnectionRefusedError:
            return False  # The port is being reopened for the new roster.
        except HUNG_UP:
            return True

    nodes.wait_for(handshake_fails, "the new roster to reach TLS")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"version": 99}, "version 99"),
        ({"clock": math.nan}, "not a finite number"),
        ({"stamp": 2**53}, "from the future"),
        ({"charter_hash": "other"}, "files differ"),
        ({"message": b"\x01\xc1"}, "malformed message"),
    ],
)
def test_bad_envelopes(nodes, fields, reason):
    status, refusal = send(nodes, wrapped(**fields))
    assert status == 400 and reason in refusal


@pytest.mark.parametrize(("offset", "words"), [(3_600, "s ahead of"), (-3_600, "s behind")])
def test_a_skewed_clock_is_named(nodes, offset, words):
    assert words in send(nodes, wrapped(clock=time.time() + offset))[1]
    nodes.problem("a", "the clock of b", words)


@pytest.mark.parametrize(
    ("digest", "reason"),
    [
        ({"site": "c"}, "not signed by 'c'"),
        ({"epochs_ahead": 10**6}, "future"),
        ({"mean": math.inf}, "not finite"),
        ({"mean": math.nan}, "not finite"),
    ],
)
def test_bad_digests(nodes, digest, reason):
    status, refusal = send(nodes, wrapped(message=gossip_with(nodes, **digest)))
    assert status == 400 and reason in refusal


def test_garbage(nodes):
    assert send(nodes, b"\xff" * 100)[0] == 400


def test_an_oversized_message_is_refused_before_it_is_read(nodes):
    assert send(nodes, b"", {"Content-Length": str(MAX_ENVELOPE_BYTES + 1)})[0] == 413


def test_an_oversized_message_of_unstated_length(nodes):
    assert send(nodes, iter([bytes(MAX_ENVELOPE_BYTES), b"x"]))[0] == 413
