"""Running kernels on all cores, with results that do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numba

Task = TypeVar("Task")
Result = TypeVar("Result")

_NAME = "dsmeans kernel"
# Work is cut into tasks by its size alone, and their results are merged in order. So the result is
# the same on any number of threads.
_MAX_TASKS = 16


@cache
def _pool(process_id: int, size: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits a pool without its threads.
    return ThreadPoolExecutor(size, thread_name_prefix=_NAME)


def shares(blocks: range, least: int = 1) -> list[range]:
    """The blocks in a few tasks, of at `least` so many each but for the last."""
    size = max(-(-len(blocks) // _MAX_TASKS), least)
    return [blocks[at : at + size] for at in range(0, len(blocks), size)]


def map_in_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Results in the order of `tasks`, on as many threads as NUMBA_NUM_THREADS allows."""
    threads = numba.config.NUMBA_NUM_THREADS
    # A task that waited for the pool that it runs in could wait for ever.
    if threads == 1 or len(tasks) < 2 or threading.current_thread().name.startswith(_NAME):
        return [function(task) for task in tasks]
    return list(_pool(os.getpid(), threads).map(function, tasks))
