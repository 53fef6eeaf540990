"""TLS 1.3 in which the only trusted certificates are those of the roster."""

import ssl
from collections.abc import Iterable

from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.identity import Certificate


def server_context(folder: SiteFolder, members: Iterable[Certificate]) -> ssl.SSLContext:
    context = _context(ssl.PROTOCOL_TLS_SERVER, folder, members)
    context.num_tickets = 0  # A resumed session would skip the check against today's roster.
    return context


def client_context(folder: SiteFolder, peer: Certificate) -> ssl.SSLContext:
    """Trusts one peer, so no member can answer in another's place."""
    return _context(ssl.PROTOCOL_TLS_CLIENT, folder, [peer])


def _context(
    side: ssl._SSLMethod, folder: SiteFolder, trusted: Iterable[Certificate]
) -> ssl.SSLContext:
    context = ssl.SSLContext(side)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False  # Identity is the certificate, not the address.
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(folder.certificate, folder.key)
    context.load_verify_locations(cadata=b"".join(certificate.der for certificate in trusted))
    return context
