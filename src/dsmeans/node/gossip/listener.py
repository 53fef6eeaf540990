"""Answers the calls of members, and of nobody else."""

import asyncio
import time
from collections import Counter

from aiohttp import web
from aiohttp.http import HttpProcessingError

from dsmeans.errors import InputError
from dsmeans.node.config.address import Address, is_loopback
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.gossip import envelope
from dsmeans.node.gossip.contacts import Contacts
from dsmeans.node.gossip.envelope import Refused, TooLarge
from dsmeans.node.gossip.roster import Roster
from dsmeans.node.gossip.tls import server_context

# A member makes one call at a time; the second allows for one that it has given up on. So a
# flooding member holds two messages' memory, and two places in the site's queue.
CALLS_PER_PEER = 2


class Listener:
    def __init__(self, folder: SiteFolder, contacts: Contacts, listen: str | None) -> None:
        self._folder, self._contacts, self._listen = folder, contacts, listen
        self._calls: Counter[str] = Counter()
        app = web.Application()
        app.router.add_post(envelope.PATH, self._answer)
        self._server = server_of(app)

    async def open(self) -> None:
        await listen(self._server, self._folder, self._contacts.roster, self._listen)

    async def close(self) -> None:
        await self._server.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        peer = identify(request, self._contacts.roster)
        if self._calls[peer] >= CALLS_PER_PEER:
            return self._reply(429, peer, refusal="too many calls at once")
        self._calls[peer] += 1
        try:
            return self._reply(200, peer, await self._take(peer, request))
        except Refused as refusal:
            self._contacts.fail(peer, str(refusal))
            status = 413 if isinstance(refusal, TooLarge) else 400
            return self._reply(status, peer, refusal=str(refusal))
        finally:
            self._calls[peer] -= 1

    async def _take(self, peer: str, request: web.Request) -> bytes:
        since = time.time()
        try:
            async with asyncio.timeout(envelope.EXCHANGE_SECONDS):
                received = await envelope.receive(request.content, request.content_length)
        except (OSError, HttpProcessingError, web.RequestPayloadError):
            raise Refused("its message broke off, or came too slowly") from None
        answer = await self._contacts.unwrap(peer, received, since)
        identify(
            request, self._contacts.roster
        )  # It may have been removed while its message came in.
        return answer

    def _reply(
        self, status: int, peer: str, message: bytes = b"", refusal: str | None = None
    ) -> web.Response:
        body = envelope.encode(self._contacts.wrap(peer, message, refusal))
        return web.Response(status=status, body=body)


def server_of(app: web.Application) -> web.AppRunner:
    return web.AppRunner(
        app, access_log=None, auto_decompress=False, shutdown_timeout=0.1, lingering_time=1
    )


async def listen(server: web.AppRunner, folder: SiteFolder, roster: Roster, at: str | None) -> None:
    """Listen, or listen anew for a changed roster. A site with no address does neither."""
    if server.server is None:
        await server.setup()
    for site in server.sites:
        await site.stop()
    address = Address.parse(at) if at else roster.addresses.get(roster.site)
    if address is None or roster.site not in roster.certificates:
        return
    # The roster's address is how others reach this site, which may be through a NAT.
    host = address.host if at or is_loopback(address.host) else None
    context = server_context(folder, roster.certificates.values())
    try:
        await web.TCPSite(server, host, address.port, ssl_context=context).start()
    except OSError as error:
        raise InputError(f"cannot listen for peers at {address}: {error.strerror}") from None


def identify(request: web.Request, roster: Roster) -> str:
    """Checked on every request, since a connection can outlast a member or a certificate."""
    tls = request.get_extra_info("ssl_object")
    peer = roster.name_of(tls.getpeercert(binary_form=True)) if tls else None
    if peer is None or peer == roster.site or roster.expiry(peer, time.time()):
        refusal = web.HTTPForbidden()
        refusal.force_close()
        raise refusal
    return peer
