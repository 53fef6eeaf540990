"""A running node: the site, its sources, gossip and the local API, started and stopped in order."""

import asyncio
import logging
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from dsmeans.errors import InputError
from dsmeans.node.alerting import Alerting, raise_alerts
from dsmeans.node.api.guard import api_token
from dsmeans.node.api.routes import Api
from dsmeans.node.config.address import Address
from dsmeans.node.config.consortium import read_consortium
from dsmeans.node.config.folder import SiteFolder
from dsmeans.node.config.identity import Certificate, Signer, keyring, load_key, mask_keys
from dsmeans.node.config.joining import check_floor
from dsmeans.node.gossip.contacts import Contacts
from dsmeans.node.gossip.dialer import Dialer
from dsmeans.node.gossip.listener import Listener
from dsmeans.node.gossip.roster import Roster, watch_roster
from dsmeans.node.problems import Problems
from dsmeans.node.site.durable import DurableSite
from dsmeans.node.site.pump import Pump
from dsmeans.node.site.runner import Runner
from dsmeans.node.sources.follow import FollowedFile
from dsmeans.node.sources.kafka import KafkaTopic
from dsmeans.node.sources.lines import LineParser, RowFormat, TableParser
from dsmeans.node.sources.source import Source
from dsmeans.node.sources.stdin import Pipe
from dsmeans.node.status import current_status, log_agreement
from dsmeans.node.storage.alerts import AlertLog
from dsmeans.node.storage.lock import announce_api, lock_folder
from dsmeans.node.storage.store import StorageError, Store
from dsmeans.node.view import Page, Status
from dsmeans.node.warm_up import warm_up
from dsmeans.protocol.setup import Pace, Setup
from dsmeans.tables.options import ReadOptions

log = logging.getLogger("dsmeans")

# Agreement takes a handful of rounds, which should fit in a second, and in a short epoch.
ROUND_SECONDS = 0.2
MIN_ROUNDS_PER_EPOCH = 5
# Rows wait this long at most for peers to say whether this site has lost state.
CHECK_SECONDS = 3.0
# Requests that are under way get this long to finish when the node stops.
DRAIN_SECONDS = 10.0
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclass(frozen=True)
class NodeOptions:
    """What one run adds to the site's settings."""

    follow: Sequence[Path] = ()
    stdin: bool = False
    api: str | None = None
    start_over: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)
    pages: Mapping[str, Page] = field(default_factory=dict)
    # Makes the parser of one source. By default lines are rows with the consortium's columns.
    parser: Callable[[], LineParser] | None = None
    alerting: Alerting | None = None


def run_node(folder: SiteFolder, options: NodeOptions) -> None:
    """Run until SIGINT or SIGTERM. A second signal ends it at once, which is as safe as a crash."""

    async def serve() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, stop.set)
        async with Node(folder, options).running() as node:
            loop.run_in_executor(None, warm_up, node.status().protocol)
            await stop.wait()
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            log.info("stopping")

    asyncio.run(serve())


class Node:
    def __init__(self, folder: SiteFolder, options: NodeOptions) -> None:
        """Reads and checks the settings. Nothing is opened or written yet."""
        self._folder, self._options = folder, options
        self._settings = settings = folder.read_settings()
        self._consortium_path = (folder.path / settings.consortium).absolute()
        consortium = read_consortium(self._consortium_path)
        check_floor(settings, consortium)
        self._charter = consortium.charter
        self._format = RowFormat(self._charter, options.reading)
        self._roster = roster = Roster.of(consortium, settings.name)
        roster.check_own_entry(folder)
        if expiry := roster.expiry(settings.name, time.time()):
            raise InputError(expiry)
        self._api_address = Address.parse(options.api or settings.api)
        key = load_key(folder.key)
        self._signer, self._keys = (
            Signer(key, roster.certificates),
            keyring(key, roster.certificates),
        )
        self._setup = Setup(
            settings.name,
            consortium.terms(),
            roster=tuple(roster.certificates),
            peers=(),
            pace=Pace(min(ROUND_SECONDS, consortium.epoch_seconds / MIN_ROUNDS_PER_EPOCH)),
            min_rows=settings.min_rows or consortium.min_rows,
            signer=self._signer,
            keys=self._keys,
        )
        self._sources = self._make_sources()
        self._problems = Problems()
        self._alerts: AlertLog | None = None

    def status(self) -> Status:
        status = current_status(self._charter, self._setup.floor, self._contacts, self._problems)
        return msgspec.structs.replace(status, alerts=self._alerts and self._alerts.status)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Node"]:
        try:
            async with AsyncExitStack() as stack:
                self._open_site(stack)
                self._open_alerts(stack)
                tasks = await stack.enter_async_context(asyncio.TaskGroup())
                await self._start_gossip(stack, tasks)
                await self._start_api(stack, tasks)
                self._start_sources(stack, tasks)
                yield self
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    def _make_sources(self) -> list[Source]:
        parser = self._options.parser or partial(TableParser, self._format)
        paths = [*self._options.follow, *(self._folder.path / p for p in self._settings.follow)]
        # One name per file, however it is spelled. The file itself may be a link that rotates.
        names = sorted({path.parent.resolve() / path.name for path in paths})
        sources: list[Source] = [FollowedFile(path, parser) for path in names]
        if self._settings.kafka is not None:
            sources.append(KafkaTopic(self._settings.kafka, self._charter.columns, parser))
        if self._options.stdin:
            sources.append(Pipe(0, parser))
        return sources

    def _open_site(self, stack: AsyncExitStack) -> None:
        stack.enter_context(lock_folder(self._folder))
        store = stack.enter_context(closing(Store(self._folder.state)))
        self._find_moved_files(store)
        durable = DurableSite(
            store,
            self._setup,
            self._charter,
            time.time(),
            keep_epochs=self._settings.keep_epochs,
            sources=[source.name for source in self._sources],
            start_over=self._options.start_over,
        )
        self._runner = stack.enter_context(closing(Runner(durable, self._problems)))
        self._contacts = Contacts(self._charter, self._roster, self._runner, self._problems)

    def _open_alerts(self, stack: AsyncExitStack) -> None:
        if alerting := self._options.alerting:
            window = self._charter.window * self._charter.epoch_seconds
            paths = self._folder.alerts, alerting.outlet
            alerts = AlertLog(*paths, lambda: self._runner.state.history, window)
            self._alerts = stack.enter_context(closing(alerts))

    def _find_moved_files(self, store: Store) -> None:
        """A file under a new path keeps its place, or its rows would be released again."""
        followed = {source.name for source in self._sources}
        for source in self._sources:
            positions = store.positions()
            if isinstance(source, FollowedFile) and source.name not in positions:
                retired = {name: at for name, at in positions.items() if name not in followed}
                if former := source.former_name(retired):
                    with store.transaction():
                        store.rename_position(former, source.name)

    async def _start_gossip(self, stack: AsyncExitStack, tasks: asyncio.TaskGroup) -> None:
        listener = Listener(self._folder, self._contacts, self._settings.listen)
        dialer = Dialer(self._folder, self._contacts, self._settings.proxy, tasks)
        stack.push_async_callback(listener.close)
        stack.push_async_callback(dialer.close)
        await listener.open()
        await dialer.open()
        with suppress(TimeoutError):
            async with asyncio.timeout(CHECK_SECONDS):
                await dialer.tried_all()
        for work in (
            self._runner.run(dialer.send),
            self._follow_roster(listener, dialer),
            self._contacts.watch_callers(),
            log_agreement(self.status),
        ):
            stack.callback(tasks.create_task(work).cancel)

    async def _follow_roster(self, listener: Listener, dialer: Dialer) -> None:
        async for roster in watch_roster(
            self._consortium_path, self._folder, self._charter, self._roster, self._problems
        ):
            log.info("the roster now lists %s", ", ".join(roster.certificates))
            dialer.drop_links()
            self._contacts.set_roster(roster)
            # If the disk is full, the site is rebuilt under the new roster all the same.
            with suppress(StorageError):
                await self._runner.call(self._change_keys, roster.certificates)
            try:
                await dialer.open()
                await listener.open()
                self._problems.clear("gossip")
            except (InputError, OSError) as error:
                self._problems.report("gossip", str(error))

    def _change_keys(self, certificates: dict[str, Certificate], now: float) -> None:
        """On the site's thread. A site that is struck from the roster still knows its own keys."""
        site = self._roster.site
        self._signer.roster = certificates = {site: self._roster.certificates[site], **certificates}
        self._keys.roster = mask_keys(certificates)
        self._runner.durable.set_roster(certificates, now)

    async def _start_api(self, stack: AsyncExitStack, tasks: asyncio.TaskGroup) -> None:
        token = api_token(self._folder, self._api_address)
        api = Api(self._format, self._runner, self._problems, self.status, self._alerts)
        if self._alerts and (alerting := self._options.alerting):
            work = raise_alerts(alerting, self._alerts, api.view, self._problems)
            stack.callback(tasks.create_task(work).cancel)
        server = web.AppRunner(
            api.application(token, self._options.pages),
            access_log=None,
            auto_decompress=False,  # It would take a body that is cut short for a whole one.
            shutdown_timeout=DRAIN_SECONDS,
        )
        await server.setup()
        stack.push_async_callback(server.cleanup)
        try:
            await web.TCPSite(server, *self._api_address).start()
        except OSError as error:
            raise InputError(
                f"cannot serve the local API at {self._api_address} ({error.strerror}); "
                "--api chooses another address"
            ) from None
        host, port = server.addresses[0][:2]
        address = Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), port)
        stack.enter_context(announce_api(self._folder, address))
        needs = f", with the token in {self._folder.token}" if token else ""
        log.info("%s is up at http://%s/%s", self._settings.name, address, needs)

    def _start_sources(self, stack: AsyncExitStack, tasks: asyncio.TaskGroup) -> None:
        stopping = asyncio.Event()
        for source in self._sources:
            pump = tasks.create_task(Pump(source, self._runner, self._problems, stopping).run())
            stack.callback(pump.cancel)
            stack.push_async_callback(asyncio.wait, [pump], timeout=DRAIN_SECONDS)
        stack.callback(stopping.set)
        names = ", ".join(["POST /rows", *(source.name for source in self._sources)])
        log.info("taking rows from %s, in epochs of %g s", names, self._charter.epoch_seconds)
