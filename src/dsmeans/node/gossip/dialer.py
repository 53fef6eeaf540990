"""Calls peers. Each has a link of its own, so one that is slow or gone delays no other."""

import asyncio
import os
import ssl
import time
from collections import deque
from contextlib import suppress

import aiohttp

from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.gossip import envelope
from dsmeans.node.gossip.contacts import Contacts
from dsmeans.node.gossip.envelope import Refused
from dsmeans.node.gossip.tls import client_context
from dsmeans.protocol.site import Call

CONNECT_SECONDS = 10.0
# Protocols allow for lost messages, so a link that falls behind drops those of earlier rounds.
MAX_LATE_CALLS = 2
# No protocol talks this long; only a broken peer would.
MAX_TURNS = 16
# By then a model has usually reached everyone.
SETTLING_ROUNDS = 2

NOT_ACCEPTED = "its roster lacks this site's certificate, or finds it expired"


class Link:
    def __init__(self, peer: str, url: str, context: ssl.SSLContext) -> None:
        self.peer, self.url, self.context = peer, url, context
        self.calls: deque[bytes] = deque()
        self.wake = asyncio.Event()
        self.tried = asyncio.Event()
        # Up only after a greeting, so terms, clocks and stamps are compared before a cell leaves.
        self.is_up = False
        self.task: asyncio.Task[None]


class Dialer:
    def __init__(
        self, folder: SiteFolder, contacts: Contacts, proxy: str | None, tasks: asyncio.TaskGroup
    ) -> None:
        self._folder, self._contacts, self._proxy, self._tasks = folder, contacts, proxy, tasks
        self._links: dict[str, Link] = {}
        self._model_hash: str | None = None
        self._rounds_held = 0
        self._session = new_session()

    async def open(self) -> None:
        """Make a link to each peer that has an address."""
        roster = self._contacts.roster
        for peer in roster.peers:
            if peer in roster.addresses and roster.site in roster.certificates:
                context = client_context(self._folder, roster.certificates[peer])
                link = Link(peer, f"https://{roster.addresses[peer]}{envelope.PATH}", context)
                link.task = self._tasks.create_task(self._keep(link))
                self._links[peer] = link
        await self._tell_site()

    async def close(self) -> None:
        self.drop_links()
        await self._session.close()

    async def tried_all(self) -> None:
        for link in list(self._links.values()):
            await link.tried.wait()

    def send(self, calls: list[Call]) -> None:
        """Queue the calls of one round."""
        for link in self._links.values():
            if link.is_up and (new := [call.data for call in calls if call.peer == link.peer]):
                if len(link.calls) >= MAX_LATE_CALLS:
                    link.calls.clear()
                link.calls.extend(new)
                link.wake.set()
        self._compare_models()

    def _compare_models(self) -> None:
        """Once a new model has lasted, greet the peers last seen with another, for the status."""
        model_hash = self._contacts.runner.state.model_hash
        self._rounds_held = self._rounds_held + 1 if model_hash == self._model_hash else 0
        self._model_hash = model_hash
        for link in self._links.values() if self._rounds_held == SETTLING_ROUNDS else ():
            if self._contacts.agrees(link.peer) is False:
                link.wake.set()

    def drop_links(self) -> None:
        for link in self._links.values():
            link.task.cancel()
        self._links = {}

    async def _keep(self, link: Link) -> None:
        while True:
            was_up = link.is_up
            try:
                await self._converse(link, link.calls.popleft() if link.calls else b"")
                link.is_up = True
            except (Refused, aiohttp.ClientError, OSError) as error:
                self._contacts.fail(link.peer, explain(error, link.url.split("/")[2], link.is_up))
                link.is_up = False
                link.calls.clear()
            link.tried.set()
            if link.is_up != was_up:
                await self._tell_site()
            if not link.calls:
                link.wake.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._contacts.greeting_seconds):
                        await link.wake.wait()

    async def _converse(self, link: Link, message: bytes) -> None:
        if expiry := self._contacts.roster.expiry(link.peer, time.time()):
            raise Refused(expiry)
        for _ in range(MAX_TURNS):
            if not (message := await self._exchange(link, message)):
                return

    async def _exchange(self, link: Link, message: bytes) -> bytes:
        since = time.time()
        body = envelope.encode(self._contacts.wrap(link.peer, message))
        async with self._session.post(
            link.url, data=body, ssl=link.context, proxy=self._proxy, allow_redirects=False
        ) as response:
            if response.status == 403:
                raise Refused(NOT_ACCEPTED)
            if response.status not in (200, 400, 413, 429):
                raise Refused(f"it answered with HTTP status {response.status}")
            reply = await envelope.receive(response.content, response.content_length)
        return await self._contacts.unwrap(link.peer, reply, since)

    async def _tell_site(self) -> None:
        runner = self._contacts.runner
        await runner.ask(runner.durable.set_peers, [p for p, k in self._links.items() if k.is_up])


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(envelope.EXCHANGE_SECONDS, connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
    )


def explain(error: Exception, address: str, was_up: bool) -> str:
    """In our own words, since the library's can hold the proxy's password."""
    match error:
        case Refused():
            return str(error)
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "")
            return f"the certificate at {address} is not a valid one from the roster ({reason})"
        case aiohttp.ClientProxyConnectionError():
            return "cannot reach the proxy"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy refused to connect to {address} (HTTP status {error.status})"
        case aiohttp.ClientConnectorDNSError():
            return f"cannot resolve {address}"
        case aiohttp.ClientSSLError():
            return f"{address} does not speak TLS 1.3"
        case aiohttp.ClientConnectorError():
            return f"cannot reach {address}: {os.strerror(error.errno or 0)}"
        case TimeoutError():
            return f"no answer from {address}"
    # In TLS 1.3 a refused client sees a good handshake, and then the connection ends.
    return f"{address} hung up" + ("" if was_up else f"; perhaps {NOT_ACCEPTED}")
