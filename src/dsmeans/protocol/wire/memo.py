"""Decoding the same bytes once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

T = TypeVar("T")


class Memo:
    """Values that never change, for as long as anyone holds them. Simulated sites share one."""

    def __init__(self) -> None:
        self._values: WeakValueDictionary[tuple[type, Hashable], Any] = WeakValueDictionary()

    def get(self, kind: type[T], key: Hashable, make: Callable[[], T]) -> T:
        value = self._values.get((kind, key))
        if value is None:
            value = self._values[kind, key] = make()
        return value
