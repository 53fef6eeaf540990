import asyncio
from types import SimpleNamespace

import pytest
from aiohttp import web

from dsmeans.node.api import bodies
from dsmeans.node.api.bodies import SENT_BYTES, UNPACKED_BYTES, Bodies


def request_of(size, *chunks):
    coming = iter(chunks)

    async def readany():
        return next(coming, b"")

    return SimpleNamespace(
        content_length=size, headers={}, content=SimpleNamespace(readany=readany)
    )


@pytest.mark.parametrize(
    ("make_request", "memory_needed"),
    [
        (lambda: request_of(2 * SENT_BYTES), len),
        (lambda: request_of(1, b"x"), lambda body: UNPACKED_BYTES),
        (lambda: request_of(None, bytes(SENT_BYTES)), len),
    ],
    ids=["large", "unpacks to much", "of unstated size"],
)
def test_past_the_budget_a_request_waits_and_is_then_turned_away(
    monkeypatch, make_request, memory_needed
):
    monkeypatch.setattr(bodies, "QUEUE_SECONDS", 0.01)

    async def scenario():
        gate = Bodies()
        async with gate.read(make_request(), memory_needed):
            with pytest.raises(web.HTTPTooManyRequests):
                await gate.read(make_request(), memory_needed).__aenter__()
        async with gate.read(request_of(SENT_BYTES, b"a", b"b"), len) as body:
            return body

    assert asyncio.run(scenario()) == [b"ab"]
