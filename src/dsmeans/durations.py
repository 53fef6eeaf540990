"""Lengths of time, as people write them, and the epochs that a window of time is cut into."""

import re
from datetime import timedelta

from dsmeans.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
# A capital M alone is left out, as it means months to some.
_DURATION = re.compile(
    r"(\d+\.?\d*) ?(m|(?i:s|sec(?:ond)?s?|min(?:ute)?s?|h|hours?|d|days?|w|weeks?))"
)
_ROUND_SECONDS = [n * unit for unit in (1, 60) for n in (1, 2, 5, 10, 15, 30)] + [
    hours * 3_600 for hours in (1, 2, 3, 6, 12, 24, 48, 120, 168, 240, 360, 720)
]
# A window moves an epoch at a time, so it is short of its length by 4% at most.
_WINDOW_EPOCHS = 24
_MOST_SECONDS = 100 * 366 * 86_400


def to_duration(given: str | timedelta) -> float:
    """The seconds of a duration such as "90s", "15m", "12h", "7d" or "2w"."""
    seconds = 0.0
    if isinstance(given, timedelta):
        seconds = given.total_seconds()
    elif found := _DURATION.fullmatch(given.strip()):
        seconds = float(found[1]) * _UNITS[found[2][0].lower()]
    if not 0 < seconds <= _MOST_SECONDS:
        raise InputError(
            f"a window of time is such as 90s, 15m, 12h, 7d or 2w, up to 100 years; not {given!r}"
        )
    return seconds


def cut_window(
    seconds: float, epoch_seconds: float | None = None, *, fewest: int = _WINDOW_EPOCHS
) -> tuple[float, int]:
    """The length and the number of a window's epochs. Unless given, a round length if one fits."""
    if epoch_seconds is None:
        fitting = (n for n in _ROUND_SECONDS if seconds % n == 0 and fewest <= seconds / n < 100)
        epoch_seconds = float(max(fitting, default=seconds / fewest))
    n_epochs = round(seconds / epoch_seconds) if epoch_seconds > 0 else 0
    if not abs(n_epochs * epoch_seconds - seconds) <= 1e-9 * seconds:
        raise InputError(
            f"a window of {spelled(seconds)} is no whole number of epochs of {epoch_seconds:g} s"
        )
    return epoch_seconds, n_epochs


def roughly(seconds: float) -> str:
    """Such as "83 s", "12 min" or "3 h"."""
    unit, size = ("s", 1) if seconds < 120 else ("min", 60) if seconds < 7_200 else ("h", 3_600)
    return f"{seconds / size:,.0f} {unit}"


def spelled(seconds: float) -> str:
    """Such as "7 d" or "90 s"."""
    name, unit = next(
        ((name, _UNITS[name[0]]) for name in ("d", "h", "min") if seconds % _UNITS[name[0]] == 0),
        ("s", 1),
    )
    return f"{seconds / unit:,g} {name}"
