"""Counting distance calls, the paper's measure of work."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Work:
    distance_calls: int = 0


_meters: ContextVar[tuple[Work, ...]] = ContextVar("meters", default=())


@contextmanager
def count_distances() -> Iterator[Work]:
    """Count the distances that this thread asks for inside the block. Blocks may nest."""
    work = Work()
    token = _meters.set((*_meters.get(), work))
    try:
        yield work
    finally:
        _meters.reset(token)


def record_distances(calls: int) -> None:
    calls = int(calls)
    for work in _meters.get():
        work.distance_calls += calls
