"""Numbers and names as the page shows them."""

import html
import math
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from dsmeans.words import counted, first_few

# Beyond these sizes, a power of ten is easier to read than a row of zeros.
_PLAIN_RANGE = (1e-4, 1e15)
_MAX_DIGITS = 15
_MAX_NAMES = 8


def whole(value: float) -> str:
    return f"{value:,.0f}"


def share(part: float) -> str:
    """A percentage that never rounds a few to none, or most to all."""
    if 0 < part < 0.001:
        return "<0.1%"
    if 0.999 < part < 1:
        return ">99.9%"
    return f"{part:.1%}" if 0 < part < 0.1 or 0.99 < part < 1 else f"{part:.0%}"


def number(value: float, spread: float = 0) -> str:
    """`value` down to the second digit of its `spread`. Without one, to six digits."""
    exact, spread = not spread, float(f"{spread:.2g}") or abs(value) * 1e-4
    if not spread:
        return "0"
    size = max(abs(value), spread)
    decimals = min(1 - _exponent(spread), _MAX_DIGITS - 1 - _exponent(size))
    if _PLAIN_RANGE[0] <= size < _PLAIN_RANGE[1]:
        text = f"{value:z,.{max(decimals, 0)}f}"
        text = text.rstrip("0").rstrip(".") if exact and "." in text else text
    else:
        text = f"{round(value, decimals):z.{decimals + _exponent(size) + 1}g}"
    return text.replace("-", "−")


def duration(seconds: float) -> str:
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= 2 * length or seconds == length:
            return counted(seconds / length, unit)
    return counted(seconds, "second") if seconds >= 2 else f"{seconds:.2g} s"


def clock(moment: float) -> str:
    return time.strftime("%b %d %H:%M:%S UTC", time.gmtime(moment))


def listed(names: Sequence[str]) -> str:
    return first_few(names, _MAX_NAMES)


def file_names(paths: Sequence[Path]) -> str:
    """Without their folders, which a page that is passed on should not give away."""
    return listed(["standard input" if str(path) == "-" else path.name for path in paths])


def chart_text(text: str) -> str:
    """Users' text for a chart. Plotly would read tags in it, links among them."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def rounded(values: Iterable[float], step: float) -> list[float]:
    """Values for a chart, without the digits below `step` that would only make the page larger."""
    decimals = -_exponent(step)
    return [round(float(value), decimals) for value in values]


def _exponent(value: float) -> int:
    return math.floor(math.log10(value))
