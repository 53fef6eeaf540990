"""Carrying a study's files over the nodes' TLS.

In a call, each side lists the files that it has seen, and sends those that the other lacks. Files
are passed on whoever made them, so one address among the members is enough. The event loop runs
only inside `trade` and `pause`, so the site is never touched from two places at once.
"""

import asyncio
from contextlib import suppress
from typing import Annotated

import aiohttp
import msgspec
from aiohttp import web

from dsmeans.errors import InputError
from dsmeans.node.gossip import dialer, listener
from dsmeans.node.gossip.envelope import EXCHANGE_SECONDS, Refused
from dsmeans.node.gossip.tls import client_context
from dsmeans.protocol.wire.format import MAX_MESSAGE_BYTES, BadMessage, Format
from dsmeans.study.sealing import file_id
from dsmeans.study.site import Membership, StudySite

PATH = "/study"
POLL_SECONDS = 0.5
# A call takes no further file once it holds this much.
_BUDGET_BYTES = 8 << 20
# Far more than a study of the most members has.
_MOST_FILES = 100_000


class _Offer(msgspec.Struct, array_like=True):
    seen: Annotated[set[bytes], msgspec.Meta(max_length=_MOST_FILES)]
    files: Annotated[list[bytes], msgspec.Meta(max_length=_MOST_FILES)]


_OFFER = Format("offer of files", _Offer, version=1)


class Network:
    needs_receipts = True

    def __init__(self, site: StudySite, membership: Membership):
        self._site, self._membership, roster = site, membership, membership.roster
        if not roster.addresses:
            raise InputError(
                "no member has an address; share a folder with --exchange DIR, "
                "or join one site again with --address"
            )
        self._contexts = {
            peer: client_context(membership.folder, roster.certificates[peer])
            for peer in roster.peers
            if peer in roster.addresses
        }
        # Why each peer could not be called, the last time that it was.
        self.troubles: dict[str, str] = {}
        self._seen_by: dict[str, set[bytes]] = {}
        self._refused: set[bytes] = set()
        self._calls: dict[str, asyncio.Task[None]] = {}
        self._news = asyncio.Event()
        self._fault: InputError | OSError | None = None
        self._loop = asyncio.Runner()
        try:
            self._loop.run(self._open())
        except BaseException:
            self._loop.close()
            raise

    def trade(self) -> None:
        """Call every peer that has an address, and wait for those that answered last time."""
        self._loop.run(self._call_all())
        if self._fault:
            raise self._fault

    def pause(self) -> None:
        """Answer calls for a moment, or until one brings a file."""
        self._loop.run(self._await_news())

    def close(self) -> None:
        with self._loop:
            self._loop.run(self._close())

    async def _open(self) -> None:
        app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
        app.router.add_post(PATH, self._answer)
        self._server = listener.server_of(app)
        own = self._membership
        await listener.listen(self._server, own.folder, own.roster, own.settings.listen)
        self._session = dialer.new_session()

    async def _close(self) -> None:
        for call in self._calls.values():
            call.cancel()
        await self._session.close()
        await self._server.cleanup()

    async def _await_news(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), POLL_SECONDS)
        self._news.clear()

    async def _call_all(self) -> None:
        self._news.clear()
        for peer in self._contexts:
            if peer not in self._calls or self._calls[peer].done():
                self._calls[peer] = asyncio.create_task(self._call(peer))
        await asyncio.gather(*(c for peer, c in self._calls.items() if peer not in self.troubles))

    async def _call(self, peer: str) -> None:
        address = str(self._membership.roster.addresses[peer])
        try:
            for _ in range(dialer.MAX_TURNS):
                n_files = len(self._site.files)
                self._take(peer, await self._post(peer, address))
                if len(self._site.files) == n_files and not self._lacking(peer):
                    break
            self.troubles.pop(peer, None)
        except (Refused, BadMessage, aiohttp.ClientError, OSError) as error:
            refusal = Refused(str(error)) if isinstance(error, BadMessage) else error
            self.troubles[peer] = dialer.explain(refusal, address, peer in self._seen_by)

    async def _post(self, peer: str, address: str) -> bytes:
        async with self._session.post(
            f"https://{address}{PATH}",
            data=self._offer(peer),
            ssl=self._contexts[peer],
            proxy=self._membership.settings.proxy,
            allow_redirects=False,
        ) as response:
            if response.status != 200:
                known = {403: dialer.NOT_ACCEPTED, 404: f"a node runs at {address}, not a study"}
                other = f"it answered with HTTP status {response.status}"
                raise Refused(known.get(response.status, other))
            if not 0 < (response.content_length or 0) <= MAX_MESSAGE_BYTES:
                raise Refused("its answer is empty or too large")
            return await response.read()

    async def _answer(self, request: web.Request) -> web.Response:
        peer = listener.identify(request, self._membership.roster)
        try:
            self._take(peer, await asyncio.wait_for(request.read(), EXCHANGE_SECONDS))
        except (BadMessage, OSError):
            raise web.HTTPBadRequest from None
        return web.Response(body=self._offer(peer))

    def _take(self, peer: str, data: bytes) -> None:
        offer = _OFFER.decode(data)
        self._seen_by[peer] = offer.seen
        for file in offer.files:
            if (id_ := file_id(file)) in self._refused or id_ in self._site.files:
                continue
            self._news.set()
            try:
                if not self._site.take(file, f"a file from {peer}"):
                    self._refused.add(id_)
            except (InputError, OSError) as fault:  # This site's own, and no fault of the call.
                self._fault = fault

    def _lacking(self, peer: str) -> list[bytes]:
        """Until a peer has said what it has seen, it is sent nothing."""
        seen = self._seen_by.get(peer, self._site.files)
        return [file.data for id_, file in self._site.files.items() if id_ not in seen]

    def _offer(self, peer: str) -> bytes:
        files, size = [], 0
        for data in self._lacking(peer):
            if size < _BUDGET_BYTES:
                files.append(data)
                size += len(data)
        return _OFFER.encode(_Offer({*self._site.files, *self._refused}, files))
