"""Runs the durable site on a thread of its own, so the event loop never waits for it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from dsmeans.node.problems import Problems
from dsmeans.node.site.durable import DurableSite
from dsmeans.node.site.state import Delivery, State
from dsmeans.node.storage.store import Receipt, StorageError
from dsmeans.protocol.site import Call, Job

STORAGE = "storage"
# Each failure reloads the site from disk, which is too dear to repeat every round.
RETRY_SECONDS = 1.0
CHECK_POLL_SECONDS = 0.02

T = TypeVar("T")


class Runner:
    def __init__(self, durable: DurableSite, problems: Problems) -> None:
        self.durable = durable
        self._problems = problems
        self._thread = ThreadPoolExecutor(1, "site")
        self._fitter = ThreadPoolExecutor(1, "fit")  # Rows and gossip go on during a refit.
        self._waiting: list[tuple[Delivery, asyncio.Future[Receipt]]] = []
        self._has_deliveries = asyncio.Event()
        self._may_have_job = asyncio.Event()
        self._may_be_due = asyncio.Event()

    @property
    def state(self) -> State:
        return self.durable.state

    def close(self) -> None:
        self._fitter.shutdown(cancel_futures=True)
        self._thread.shutdown()

    async def call(self, step: Callable[..., T], *arguments: Any) -> T:
        """Run a step of the site. The time, its last argument, is read when its turn comes."""
        writes = self.state.writes
        try:
            result = await asyncio.wrap_future(
                self._thread.submit(lambda: step(*arguments, time.time()))
            )
        except StorageError as error:
            self._problems.report(STORAGE, str(error))
            raise
        if self.state.writes > writes:
            self._problems.clear(STORAGE)
        self._may_have_job.set()
        self._may_be_due.set()
        return result

    async def ask(self, question: Callable[..., T], *arguments: Any) -> T:
        """Run something on the site's thread that commits nothing."""
        return await asyncio.wrap_future(self._thread.submit(question, *arguments))

    def ask_from_thread(self, question: Callable[[], T]) -> T:
        return self._thread.submit(question).result()

    async def deliver(self, delivery: Delivery) -> Receipt:
        """Returns once the delivery is durable."""
        done: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, done))
        self._has_deliveries.set()
        return await done

    async def run(self, send: Callable[[list[Call]], None]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._commit_deliveries())
            tasks.create_task(self._keep_time(send))
            tasks.create_task(self._run_jobs())

    async def _commit_deliveries(self) -> None:
        while await self._has_deliveries.wait():
            await self._wait_until_checked()
            self._has_deliveries.clear()
            await self._commit_waiting()

    async def _wait_until_checked(self) -> None:
        """A site that finds it lost state drops its unreleased rows, so give it none before."""
        while not (self.state.checked or self._problems.get(STORAGE)):
            await asyncio.sleep(CHECK_POLL_SECONDS)

    async def _commit_waiting(self) -> None:
        """All that arrived during one commit shares the next, so small requests share a sync."""
        group, self._waiting = self._waiting, []
        try:
            outcomes = await self.call(self.durable.add, [delivery for delivery, _ in group])
        except Exception as error:  # Nothing of the group was taken, and each sender is told.
            outcomes = [error] * len(group)
        for (_, done), outcome in zip(group, outcomes, strict=True):
            if done.cancelled():
                continue
            if isinstance(outcome, Exception):
                done.set_exception(outcome)
            else:
                done.set_result(outcome)

    async def _keep_time(self, send: Callable[[list[Call]], None]) -> None:
        while True:
            try:
                send(await self.call(self.durable.tick))
            except StorageError:
                await asyncio.sleep(RETRY_SECONDS)
            await self._wait_for_deadline()

    async def _wait_for_deadline(self) -> None:
        # The wall clock may be set back, so the wait is also bounded by one that cannot.
        with suppress(TimeoutError):
            async with asyncio.timeout(RETRY_SECONDS):
                while (remaining := self.state.deadline - time.time()) > 0:
                    self._may_be_due.clear()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(remaining):
                            await self._may_be_due.wait()

    async def _run_jobs(self) -> None:
        while await self._may_have_job.wait():
            self._may_have_job.clear()
            if (job := await self.ask(self.durable.take_job)) is not None:
                await self._run_job(job)

    async def _run_job(self, job: Job) -> None:
        try:
            result = await asyncio.wrap_future(self._fitter.submit(job.run))
            await self.call(self.durable.finish, job, result)
            self._problems.clear("clustering")
        except StorageError:
            await asyncio.sleep(RETRY_SECONDS)
        except Exception as error:
            # Peers' cells went into the job. Whatever they hold, rows must still be taken in.
            self._problems.report("clustering", f"the refit failed: {error!r}", error)
            await self.call(self.durable.reload)
            await asyncio.sleep(RETRY_SECONDS)
