"""Sizes over time, with births, deaths, splits and merges."""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import pairwise
from typing import Any, NamedTuple

from dsmeans.clustering.model.events import Event
from dsmeans.report.history_chart import Moment, history_figure
from dsmeans.report.wording import clock

# Thinner bands than these cannot be told apart. The smaller clusters share one.
_MAX_BANDS = 40
# About one for every few pixels. A longer history shows its end.
_MAX_EPOCHS = 240
_MAX_EVENTS = 200


class Changes(NamedTuple):
    figure: dict[str, Any] | None  # None until there are two moments
    bands: list[int]  # the ids that have one of their own
    has_rest: bool  # whether small clusters share a band
    has_gaps: bool
    events: list[tuple[str, Event]]  # the latest first, each with its time or epoch
    counts: dict[str, int]  # of each kind of event, listed or not
    n_epochs: int
    n_earlier_epochs: int  # known, and not shown


def changes_of(history: Sequence[Moment], epoch_seconds: float | None = None) -> Changes:
    """With `epoch_seconds`, epochs are told by the time at which they ended."""
    shown = _explained(history)[-_MAX_EPOCHS:]
    peaks: Counter[int] = Counter()
    for moment in shown:
        peaks |= Counter({id_: max(1, round(size)) for id_, size in moment.sizes.items()})
    bands = sorted(id_ for id_, _ in peaks.most_common(_MAX_BANDS))
    events = [(_when(m.epoch, epoch_seconds), e) for m in reversed(shown) for e in m.events]
    return Changes(
        history_figure(shown, bands, epoch_seconds) if len(shown) > 1 else None,
        bands,
        len(peaks) > len(bands),
        any(b.epoch > a.epoch + 1 for a, b in pairwise(shown)),
        events[:_MAX_EVENTS],
        dict(Counter(event.kind for _, event in events)),
        len(shown),
        len(history) - len(shown),
    )


def _when(epoch: int, epoch_seconds: float | None) -> str:
    return f"epoch {epoch}" if epoch_seconds is None else clock((epoch + 1) * epoch_seconds)


def _explained(history: Sequence[Moment]) -> list[Moment]:
    """Each moment with the events that lead to it from the one before."""
    if not history:
        return []
    first = history[0]
    before = first.sizes.keys() - {event.id for event in first.events if event.kind == "born"}
    befores = [before, *(moment.sizes.keys() for moment in history)]
    return [
        moment._replace(events=_events_between(ids, moment.sizes.keys(), moment.events))
        for ids, moment in zip(befores, history, strict=False)
    ]


def _events_between(before: Set[int], after: Set[int], told: Sequence[Event]) -> list[Event]:
    """An event for each id that comes or goes: one of those `told`, or else a birth or a death."""
    come, gone = set(after - before), set(before - after)
    events = []
    for event in told:
        if event.kind == "renamed" and event.others[0] in before and event.id in after:
            events.append(event)
            gone -= {event.others[0]}
            come -= {event.id}
        elif event.kind in ("split", "merged"):
            changed, stays_in = (come, before) if event.kind == "split" else (gone, after)
            others = tuple(id_ for id_ in event.others if id_ in changed)
            if others and event.id in stays_in:
                events.append(Event(event.kind, event.id, others))
                changed.difference_update(others)
    born = (Event("born", id_) for id_ in sorted(come))
    return [*born, *events, *(Event("died", id_) for id_ in sorted(gone))]
