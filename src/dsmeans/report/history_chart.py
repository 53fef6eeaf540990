"""The chart of a history: a band for each cluster, and a mark for each event."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from dsmeans.clustering.model.events import Event
from dsmeans.report.colors import color
from dsmeans.report.wording import whole

_SYMBOLS = {
    "born": "circle",
    "split": "triangle-up",
    "merged": "diamond",
    "renamed": "square",
    "died": "x-thin",
}
# A band that is thinner than this share of the chart has no room for its id.
_NAMED_SHARE = 0.07

Place = Callable[[float], float]  # from an epoch to the axis


class Moment(NamedTuple):
    """The model at the end of an epoch. An epoch that brought no model has no moment."""

    epoch: int
    sizes: Mapping[int, float]
    # What is said to have happened. Some of it may lead from or to models that are not charted.
    events: Sequence[Event]


def history_figure(
    history: Sequence[Moment], ids: list[int], epoch_seconds: float | None
) -> dict[str, Any]:
    def place(epoch: float) -> float:
        return epoch if epoch_seconds is None else round(1000 * (epoch + 1) * epoch_seconds)

    epochs, sizes = zip(*_outline(history), strict=True)
    x = [place(epoch) for epoch in epochs]
    bands = [_band(f"Cluster {i}", color(i), x, [s.get(i, 0) for s in sizes]) for i in ids]
    rest = [sum(size for id_, size in s.items() if id_ not in ids) for s in sizes]
    if any(rest):
        bands.append(_band("Smaller clusters", "--faint", x, rest))
    marks = [_marks(history, ids, kind, place) for kind in _SYMBOLS]
    xaxis: dict[str, Any] = {"type": "date", "title": {"text": "UTC"}}
    if epoch_seconds is None:
        xaxis = {"title": {"text": "epoch"}} | ({"dtick": 1} if epochs[-1] <= 12 else {})
    return {
        "data": [*bands, *(mark for mark in marks if mark["x"])],
        "layout": {
            "xaxis": xaxis | {"range": [x[0], x[-1]], "showgrid": False},
            "yaxis": {"title": {"text": "rows in the window"}},
            "annotations": _names(history, ids, place),
            "showlegend": True,
            "legend": {"traceorder": "normal"},
        },
    }


def _outline(history: Sequence[Moment]) -> list[tuple[float, Mapping[int, float]]]:
    """The sizes by epoch. Around epochs that had no model, the bands drop straight to nothing."""
    points: list[tuple[float, Mapping[int, float]]] = [(history[0].epoch, history[0].sizes)]
    for last, next_ in pairwise(history):
        if next_.epoch > last.epoch + 1:
            end, start = last.epoch + 0.5, next_.epoch - 0.5
            points += [(end, last.sizes), (end, {}), (start, {}), (start, next_.sizes)]
        points.append((next_.epoch, next_.sizes))
    return points


def _band(name: str, fill: str, x: list[float], sizes: list[float]) -> dict[str, Any]:
    return {
        "x": x,
        "y": [round(size) for size in sizes],
        "name": name,
        "stackgroup": "sizes",
        "mode": "lines",
        "fillcolor": fill,
        "line": {"color": "--card", "width": 0.75},
        "hovertemplate": name + "<br>%{y:,} rows<extra></extra>",
        "showlegend": False,
    }


def _middle(moment: Moment, ids: list[int], id_: int) -> float:
    below = sum(moment.sizes.get(other, 0) for other in ids if other < id_)
    return below + moment.sizes.get(id_, 0) / 2


def _names(history: Sequence[Moment], ids: list[int], place: Place) -> list[dict[str, Any]]:
    """Each band's id, in the middle of the time for which the band has room for it."""
    least = _NAMED_SHARE * max(sum(moment.sizes.values()) for moment in history)
    names = []
    for id_ in ids:
        if roomy := [moment for moment in history if moment.sizes.get(id_, 0) >= least]:
            moment = roomy[len(roomy) // 2]
            # Beside the mark that may be there, on the side where the chart goes on.
            shift = -16 if moment is history[-1] else 16
            at = {"x": place(moment.epoch), "y": _middle(moment, ids, id_), "xshift": shift}
            font = {"color": "--ink", "size": 11}
            names.append(
                at
                | {"text": f"\xa0{id_}\xa0", "showarrow": False, "bgcolor": "--card", "font": font}
            )
    return names


def _marks(history: Sequence[Moment], ids: list[int], kind: str, place: Place) -> dict[str, Any]:
    """Events of one kind, each on the band that starts or ends."""
    found = [
        (moment, id_)
        for moment in history
        for event in moment.events
        if event.kind == kind
        for id_ in (event.others if kind in ("split", "merged") else [event.id])
        if id_ in ids
    ]
    return {
        "x": [place(moment.epoch) for moment, _ in found],
        "y": [_middle(moment, ids, id_) for moment, id_ in found],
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
