"""The endpoints of the local API."""

import asyncio
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import msgspec
import numpy as np
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST

from dsmeans.clustering.model import Model
from dsmeans.errors import InputError
from dsmeans.node.api.bodies import Bodies
from dsmeans.node.api.guard import error_response, guard
from dsmeans.node.api.metrics import render_metrics
from dsmeans.node.problems import Problems
from dsmeans.node.site.runner import STORAGE, Runner
from dsmeans.node.site.state import Delivery
from dsmeans.node.sources.lines import RowFormat
from dsmeans.node.sources.resent import table_hashes
from dsmeans.node.sources.source import Step
from dsmeans.node.storage.alerts import AlertLog
from dsmeans.node.storage.store import StorageError
from dsmeans.node.view import Page, Status, View
from dsmeans.tables.batch import Batch
from dsmeans.tables.decoder import Decoder
from dsmeans.tables.request import TooLarge
from dsmeans.words import counted

MAX_KEY_LENGTH = 200


class Api:
    def __init__(
        self,
        row_format: RowFormat,
        runner: Runner,
        problems: Problems,
        status: Callable[[], Status],
        alerts: AlertLog | None = None,
    ) -> None:
        self._alerts = alerts
        self._format, self._runner = row_format, runner
        self._problems, self._status = problems, status
        self._bodies = Bodies()

    def application(self, token: str | None, pages: Mapping[str, Page]) -> web.Application:
        app = web.Application(middlewares=[guard(token), _errors_as_json])
        app.add_routes(
            [
                web.post("/rows", self._rows),
                web.post("/predict", self._predict),
                web.get("/model", self._model),
                web.get("/events", self._events),
                web.get("/status", self._get_status),
                web.get("/healthz", self._health),
                web.get("/metrics", self._metrics),
                *(web.get(path, partial(self._page, page)) for path, page in pages.items()),
            ]
        )
        return app

    async def _rows(self, request: web.Request) -> web.Response:
        key = request.headers.get("Idempotency-Key")
        if key is not None and not (0 < len(key) <= MAX_KEY_LENGTH and key.isascii()):
            raise InputError(f"an Idempotency-Key is 1 to {MAX_KEY_LENGTH} ASCII characters")
        decoder, again = self._format.decoder(), request.query.get("again") == "1"
        async with self._bodies.read(request, decoder.memory_needed) as body:
            delivery = await asyncio.to_thread(self._delivery, decoder, body.pop(), key, again)
            receipt = await self._runner.deliver(delivery)
        answer: dict[str, object] = {"rows": receipt.rows, "skipped": receipt.skipped}
        if receipt.skipped and (rows := delivery.step.rows):
            n_untimely = receipt.skipped - rows.skipped
            untimely = f"{counted(n_untimely, 'row')} dated before the window or in the future"
            notes = rows.skipped_note, untimely if n_untimely else ""
            answer["note"] = "; ".join(filter(None, notes))
        if decoder.tally.gapped:
            answer["incomplete"] = decoder.tally.describe_gaps()
        return _json(answer)

    def _delivery(self, decoder: Decoder, body: bytes, key: str | None, again: bool) -> Delivery:
        rows = self._format.rows(decoder.decode(body), decoder)
        if rows.skipped and not len(rows.values):
            raise InputError(f"no usable row: {rows.skipped_note}")
        hashes = () if again else table_hashes(body, rows.values)
        checksum = zlib.crc32(body) if key else 0
        return Delivery(Step(rows), "POST /rows", key=key, checksum=checksum, table_hashes=hashes)

    async def _predict(self, request: web.Request) -> web.Response:
        decoder = Decoder(self._format.charter.model_columns(), None, self._format.reading)
        async with self._bodies.read(request, decoder.memory_needed) as body:
            model = self._require_model()
            batch = await asyncio.to_thread(decoder.decode, body.pop())
            answer = await asyncio.to_thread(self._labels, model, batch)
        return web.Response(body=answer, content_type="application/json")

    def _labels(self, model: Model, batch: Batch) -> bytes:
        """One label per input row, and null for a row that cannot be used."""
        ids, scores = np.full((2, len(batch.usable)), None, dtype=object)
        if len(batch.rows):
            ids[batch.usable], scores[batch.usable] = model.label(batch.rows)
        return msgspec.json.encode({"cluster": ids.tolist(), "outlier_score": scores.tolist()})

    async def _model(self, request: web.Request) -> web.Response:
        body = await asyncio.to_thread(self._require_model().to_bytes)
        return web.Response(body=body, content_type="application/json")

    async def _events(self, request: web.Request) -> web.Response:
        try:
            after = int(request.query.get("after", 0))
        except ValueError:
            raise InputError("`after` must be the number of an event") from None
        if self._alerts:
            events = await asyncio.to_thread(self._alerts.among, self._cluster_events, after)
        else:
            events = [event for event in self._cluster_events() if event["number"] > after]
        return _json({"events": events})

    def _cluster_events(self) -> list[dict[str, Any]]:
        return [
            {"number": number, "epoch": snapshot.epoch, **msgspec.to_builtins(event)}
            for snapshot in self._runner.state.history
            for number, event in enumerate(snapshot.events, snapshot.events_before + 1)
        ]

    async def _get_status(self, request: web.Request) -> web.Response:
        return _json(self._status())

    async def _health(self, request: web.Request) -> web.Response:
        """Peers that are down do not make this node unhealthy: restarting it would not help."""
        if self._problems.get(STORAGE):
            raise web.HTTPServiceUnavailable(text="the node cannot write to its disk")
        return _json({"healthy": True})

    async def _metrics(self, request: web.Request) -> web.Response:
        body = await asyncio.to_thread(render_metrics, self._status())
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def view(self) -> View:
        state, durable, ask = self._runner.state, self._runner.durable, self._runner.ask_from_thread
        return View(
            self._status(),
            state.model,
            state.history,
            window_cells=lambda **choice: ask(lambda: durable.site.window_cells(**choice)),
            waiting_cells=lambda: ask(lambda: durable.site.waiting_cells()),
        )

    async def _page(self, page: Page, request: web.Request) -> web.Response:
        content = await asyncio.to_thread(page.render, self.view())
        body = content.encode() if isinstance(content, str) else content
        return web.Response(body=body, headers={"Content-Type": page.content_type})

    def _require_model(self) -> Model:
        if (model := self._runner.state.model) is None:
            text = "there is no model yet; one follows the first epoch in which cells are released"
            raise web.HTTPServiceUnavailable(text=text, headers={"Retry-After": "1"})
        return model


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TooLarge as error:
        return error_response(413, str(error))
    except InputError as error:
        return error_response(400, str(error))
    except StorageError as error:
        return error_response(507, f"these rows were not taken: {error}")
    except web.HTTPError as error:
        kept = {
            name: error.headers[name] for name in ("Retry-After", "Allow") if name in error.headers
        }
        return error_response(error.status, error.text or error.reason, **kept)


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")
