"""Reading request bodies within a bound on memory."""

import asyncio
import io
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from dsmeans.errors import InputError
from dsmeans.tables.request import check_bytes

# Requests beyond this much wait unread, so TCP slows their senders.
SENT_BYTES = 32 << 20
# A few kilobytes may unpack to a large table, so what is made of the bodies has its own budget.
UNPACKED_BYTES = 128 << 20
# Small requests cost more than their bodies.
MIN_CHARGE_BYTES = 64 << 10
QUEUE_SECONDS = 30.0
# A sender that falls silent this long is cut off, so that it cannot hold the budget.
SILENCE_SECONDS = 10.0
# Deflate grows at most a thousandfold, so one step unpacks to 16 MB at most.
_INFLATE_STEP_BYTES = 16 << 10


class Budget:
    """Bytes that requests may hold at once. One that is alone may exceed them."""

    def __init__(self, n_bytes: int) -> None:
        self._size, self._held = n_bytes, 0
        self._turn = asyncio.Lock()  # First come, first served: small bodies cannot starve a large.
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def hold(self, n_bytes: int) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(QUEUE_SECONDS), self._turn:
                while self._held and self._held + n_bytes > self._size:
                    self._freed.clear()
                    await self._freed.wait()
                self._held += n_bytes
        except TimeoutError:
            text = "the node is busy and took none of these rows; send them again"
            raise web.HTTPTooManyRequests(text=text, headers={"Retry-After": "1"}) from None
        try:
            yield
        finally:
            self._held -= n_bytes
            self._freed.set()


class Bodies:
    def __init__(self) -> None:
        self._sent, self._unpacked = Budget(SENT_BYTES), Budget(UNPACKED_BYTES)
        self._outgrown = Budget(1)  # For the one body of unstated size that may grow on.

    @asynccontextmanager
    async def read(
        self, request: web.Request, memory_needed: Callable[[bytes], int]
    ) -> AsyncIterator[list[bytes]]:
        """The unpacked body, in a list so that its reader can let go of it before the block ends.

        Until then it counts against the budgets.
        """
        coding = request.headers.get("Content-Encoding", "identity").lower()
        if coding not in ("identity", "gzip", "x-gzip", "deflate"):
            raise InputError(f"Content-Encoding {coding[:40]!r} is not read; use gzip, or none")
        async with AsyncExitStack() as held:
            body = [await self._receive(request, held)]
            if coding == "identity":
                needed = await asyncio.to_thread(memory_needed, body[0])
                await held.enter_async_context(self._unpacked.hold(needed))
            else:
                await held.enter_async_context(self._unpacked.hold(UNPACKED_BYTES))
                body.append(await asyncio.to_thread(_inflate, body.pop()))
            yield body

    async def _receive(self, request: web.Request, held: AsyncExitStack) -> bytes:
        stated = request.content_length
        check_bytes(stated or 0)
        charge = SENT_BYTES // 2 if stated is None else max(stated, MIN_CHARGE_BYTES)
        await held.enter_async_context(self._sent.hold(charge))
        body = io.BytesIO()
        while chunk := await _next_chunk(request):
            if body.tell() <= charge < body.tell() + len(chunk):
                await held.enter_async_context(self._outgrown.hold(1))
            body.write(chunk)
            check_bytes(body.tell())
        return body.getvalue()


async def _next_chunk(request: web.Request) -> bytes:
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            return await request.content.readany()
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise InputError("the body broke off; send it again") from None


def _inflate(packed: bytes) -> bytes:
    """One or more gzip or zlib streams, each of which must reach its checksum."""
    body, inflater = io.BytesIO(), None
    try:
        for start in range(0, len(packed), _INFLATE_STEP_BYTES):
            data = packed[start : start + _INFLATE_STEP_BYTES]
            while data:
                inflater = inflater or zlib.decompressobj(32 + zlib.MAX_WBITS)
                body.write(inflater.decompress(data))
                check_bytes(body.tell())
                data, inflater = inflater.unused_data, None if inflater.eof else inflater
        if inflater:
            raise zlib.error
    except zlib.error:
        raise InputError("the compressed body is damaged or cut short; send it again") from None
    return body.getvalue()
