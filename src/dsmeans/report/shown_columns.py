"""A model's columns as a page names them, and the way back to the user's units."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from typing import Literal, NamedTuple

import numpy as np

from dsmeans.clustering.columns import Column, restore

# Three lines of a card, and the height of the map on a phone.
_NAME_LENGTH, _LABEL_LENGTH = 72, 28


class ShownColumn(NamedTuple):
    name: str  # where text can wrap
    label: str  # for axes, menus and the heads of tables
    # How the model holds it. static/axes.js has the same three.
    scale: Literal["linear", "log1p", "log"]
    unit: float = 1.0  # of "log1p"
    is_level: bool = False  # of a category, so that its mean is a share

    @property
    def is_logged(self) -> bool:
        return self.scale != "linear"

    @property
    def is_typical(self) -> bool:
        """Whether only the logarithms are known, so that a centre is a typical value."""
        return self.scale == "log"

    def restore(self, value: float) -> float:
        if self.scale == "log":
            return float(np.exp(value))
        return float(restore(np.array([value]), [Column(self.name, self.is_logged, self.unit)])[0])


def shown_columns(columns: Sequence[Column]) -> list[ShownColumn]:
    names = [column.label for column in columns]
    return [
        ShownColumn(
            name, label, "log1p" if column.log else "linear", column.unit, column.level is not None
        )
        for column, name, label in zip(
            columns, shortened(names, _NAME_LENGTH), shortened(names, _LABEL_LENGTH), strict=True
        )
    ]


def shortened(names: Sequence[str], length: int) -> list[str]:
    """Names of about `length` at most. Each keeps its start, and the part that tells it apart."""
    head, rest = length // 3, length - length // 3 - 1
    short = [name if len(name) <= length else f"{name[:head]}…{name[-rest:]}" for name in names]
    for places in _repeats(short):
        letters = zip_longest(*(names[j] for j in places))
        shared = len(list(takewhile(lambda across: len(set(across)) == 1, letters)))
        start = max(head, shared - rest // 3)
        for j in places:
            short[j] = f"{names[j][:head]}…{names[j][start : start + rest - 1]}…"
    for places in _repeats(short):
        for j in places:
            short[j] += f" #{j + 1}"
    return short


def _repeats(texts: list[str]) -> list[list[int]]:
    repeated = (text for text, count in Counter(texts).items() if count > 1)
    return [[j for j, other in enumerate(texts) if other == text] for text in repeated]
