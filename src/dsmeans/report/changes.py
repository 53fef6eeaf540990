"""Sizes over time, with births, deaths, splits and merges."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dsmeans.clustering.model.events import Event
from dsmeans.report.colors import color
from dsmeans.report.wording import whole

# Thinner bands than these cannot be told apart. The smaller clusters share one.
_MAX_BANDS = 40
# About one for every few pixels. A longer history shows its end.
_MAX_EPOCHS = 240
_MAX_EVENTS = 200
_SYMBOLS = {"born": "circle", "split": "triangle-up", "merged": "diamond", "died": "x-thin"}


class Moment(NamedTuple):
    """The model at the end of an epoch."""

    when: str  # as shown
    at: float  # its place on the axis: the epoch, or Unix milliseconds
    sizes: Mapping[int, float]
    events: Sequence[Event]


class Changes(NamedTuple):
    figure: dict[str, Any] | None  # None until there are two moments
    events: list[tuple[str, Event]]  # the latest first, each with its `when`
    counts: dict[str, int]  # of each kind of event
    n_epochs: int
    has_rest: bool  # whether small clusters share a band


def changes_of(history: Sequence[Moment], *, dated: bool = False) -> Changes:
    history = history[-_MAX_EPOCHS:]
    events = [(moment.when, event) for moment in reversed(history) for event in moment.events]
    peaks: Counter[int] = Counter()
    for moment in history:
        peaks |= Counter({id_: round(size) for id_, size in moment.sizes.items()})
    ids = sorted(id_ for id_, _ in peaks.most_common(_MAX_BANDS))
    return Changes(
        _figure(history, ids, dated) if len(history) > 1 else None,
        events[:_MAX_EVENTS],
        dict(Counter(event.kind for _, event in events)),
        len(history),
        len(peaks) > len(ids),
    )


def _figure(history: Sequence[Moment], ids: list[int], dated: bool) -> dict[str, Any]:
    bands = [
        _band(history, f"Cluster {id_}", color(id_), [m.sizes.get(id_, 0) for m in history])
        for id_ in ids
    ]
    rest = [sum(size for id_, size in m.sizes.items() if id_ not in ids) for m in history]
    if any(rest):
        bands.append(_band(history, "Smaller clusters", "--faint", rest))
    marks = [_marks(history, ids, kind) for kind in _SYMBOLS]
    xaxis: dict[str, Any] = {"title": {"text": "UTC" if dated else "epoch"}, "showgrid": False}
    xaxis["type"] = "date" if dated else "linear"
    if not dated and len(history) <= 12:
        xaxis["dtick"] = 1
    return {
        "data": [*bands, *(mark for mark in marks if mark["x"])],
        "layout": {
            "xaxis": xaxis | {"range": [history[0].at, history[-1].at]},
            "yaxis": {"title": {"text": "rows in the window"}},
            "showlegend": True,
            "legend": {"traceorder": "normal"},
        },
    }


def _band(history: Sequence[Moment], name: str, fill: str, sizes: list[float]) -> dict[str, Any]:
    return {
        "x": [moment.at for moment in history],
        "y": [round(size) for size in sizes],
        "name": name,
        "stackgroup": "sizes",
        "mode": "lines",
        "fillcolor": fill,
        "line": {"color": "--card", "width": 0.75},
        "hovertemplate": name + "<br>%{y:,} rows<extra></extra>",
        "showlegend": False,
    }


def _marks(history: Sequence[Moment], ids: list[int], kind: str) -> dict[str, Any]:
    """Events of one kind, each in the middle of its cluster's band."""
    found = [
        (moment, event.id)
        for moment in history
        for event in moment.events
        if event.kind == kind and event.id in ids
    ]
    return {
        "x": [moment.at for moment, _ in found],
        "y": [
            sum(m.sizes.get(below, 0) for below in ids if below < id_) + m.sizes.get(id_, 0) / 2
            for m, id_ in found
        ],
        "name": kind,
        "mode": "markers",
        "cliponaxis": False,
        "marker": {
            "symbol": _SYMBOLS[kind],
            "size": 9,
            "color": "--card",
            "line": {"color": "--ink", "width": 1.5},
        },
        "hovertext": [f"Cluster {i}: {kind}<br>{whole(m.sizes.get(i, 0))} rows" for m, i in found],
        "hoverinfo": "text",
    }
