"""Running kernels on all cores, with results that do not depend on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import numba

Task = TypeVar("Task")
Result = TypeVar("Result")

# Work is cut into tasks by its size alone, and their results are merged in order. So the result is
# the same on any number of threads.
_MAX_TASKS = 16


@cache
def _pool(process_id: int, size: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits a pool without its threads.
    return ThreadPoolExecutor(size, thread_name_prefix="dsmeans kernel")


def shares(blocks: range, least: int = 1) -> list[range]:
    """The blocks in a few tasks, of at `least` so many each but for the last."""
    size = max(-(-len(blocks) // _MAX_TASKS), least)
    return [blocks[at : at + size] for at in range(0, len(blocks), size)]


def map_in_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Results in the order of `tasks`, on as many threads as NUMBA_NUM_THREADS allows."""
    threads = numba.config.NUMBA_NUM_THREADS
    if threads == 1 or len(tasks) < 2:
        return [function(task) for task in tasks]
    waiting, results = iter(range(len(tasks))), {}

    def work() -> None:
        try:
            for at in waiting:
                results[at] = function(tasks[at])
        finally:
            deque(waiting, maxlen=0)  # After an error, no other task is begun.

    # The caller works too. If it only waited, the system would often wake two threads on its core.
    pool = _pool(os.getpid(), threads - 1)
    helpers = [pool.submit(copy_context().run, work) for _ in range(min(threads, len(tasks)) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():  # One that has not begun may be waiting for this very thread.
                helper.result()
    return [results[at] for at in range(len(tasks))]
