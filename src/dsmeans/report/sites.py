"""A site as one line of the page."""

from typing import Literal, NamedTuple

from dsmeans.words import counted

Tone = Literal["bad", "warn", "", "good"]


class SiteLine(NamedTuple):
    name: str
    state: str
    tone: Tone
    rows: int | None  # in the model; None for a number that is hidden
    detail: str
    remarks: tuple[str, ...] = ()


def lag_remarks(last_epoch: int | None, newest: int | None) -> tuple[str, ...]:
    """How far a site's latest rows in the model lie behind the `newest` of any site."""
    if newest is None or last_epoch == newest:
        return ()
    if last_epoch is None:
        return ("no rows in the window",)
    return (f"{counted(newest - last_epoch, 'epoch')} behind",)


def troubled_first(lines: list[SiteLine]) -> list[SiteLine]:
    """A long list is folded, and what needs attention must stay above the fold."""
    urgency = {"bad": 0, "warn": 1}
    return sorted(lines, key=lambda line: (urgency.get(line.tone, 2), not line.remarks))
