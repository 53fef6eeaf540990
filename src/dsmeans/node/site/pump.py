"""Moves one source's rows into the site, a step at a time."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from dsmeans.errors import InputError
from dsmeans.node.problems import Problems
from dsmeans.node.site.runner import RETRY_SECONDS, Runner
from dsmeans.node.site.state import Delivery, Superseded
from dsmeans.node.sources.source import Source, Step
from dsmeans.node.storage.store import StorageError

IDLE_SECONDS = 0.1
# A notice of skipped lines stays in the status this long. Their count stays for good.
NOTICE_SECONDS = 600.0


class Pump:
    def __init__(
        self, source: Source, runner: Runner, problems: Problems, stopping: asyncio.Event
    ) -> None:
        self._source, self._runner, self._problems = source, runner, problems
        self._stopping = stopping
        self._notice = f"{source.name}, skipped lines"
        self._notice_until = 0.0

    async def run(self) -> None:
        """Returns once asked to stop, with all that it has read committed."""
        with ThreadPoolExecutor(1, "source") as thread:
            while not self._stopping.is_set():
                try:
                    await self._read(thread)
                except Superseded:
                    continue
                except (InputError, OSError) as error:
                    self._problems.report(self._source.name, str(error))
                except Exception as error:  # A crash would only come back to the same line.
                    self._problems.report(self._source.name, repr(error), error)
                await self._pause(RETRY_SECONDS)

    async def _read(self, thread: ThreadPoolExecutor) -> None:
        position, skips = await self._runner.ask(self._runner.durable.position, self._source.name)
        steps = self._source.steps(position)
        try:
            while not self._stopping.is_set() and self._runner.state.skips == skips:
                step = await asyncio.wrap_future(thread.submit(next, steps))
                if step is None:
                    await self._pause(IDLE_SECONDS)
                else:
                    await self._commit(step, skips if self._source.can_replay else None)
                self._problems.clear(self._source.name)
                self._update_notice(step)
        finally:
            await asyncio.wrap_future(thread.submit(steps.close))

    async def _commit(self, step: Step, skips: int | None) -> None:
        """Holds on to the step while the disk is full, since a pipe cannot give it again."""
        while True:
            try:
                await self._runner.deliver(Delivery(step, self._source.name, skips))
                return
            except StorageError:
                if self._stopping.is_set():
                    raise
                await self._pause(RETRY_SECONDS)

    def _update_notice(self, step: Step | None) -> None:
        if step is not None and step.rows is not None and step.rows.skipped:
            self._problems.report(self._notice, step.rows.skipped_note)
            self._notice_until = time.monotonic() + NOTICE_SECONDS
        elif time.monotonic() > self._notice_until:
            self._problems.clear(self._notice)

    async def _pause(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
