"""The page of `dsmeans reproduce`: the papers' claims, and every figure."""

from typing import Any

from dsmeans.report.colors import color
from dsmeans.report.page import render
from dsmeans.simulation.experiments.figure import FULL, Curve, Figure
from dsmeans.simulation.experiments.methods import DIGEST, KMEANS, PAPER, SUMS, TRUTH, XMEANS
from dsmeans.simulation.experiments.published import ALONE
from dsmeans.simulation.experiments.reproduce import Reproduction

# A method has one colour on the whole page. Its variants, named after a comma, differ in line.
_COLORS = {
    PAPER: color(0),
    ALONE: color(0),
    SUMS: color(1),
    DIGEST: color(6),
    KMEANS: color(2),
    XMEANS: color(3),
    TRUTH: "--muted",
}
_VARIANTS = (("solid", "circle"), ("dash", "square"), ("dot", "diamond"))
# Curves of more points than this show no markers and no error bars.
_MAX_MARKERS = 12
_F_MARGIN = 0.01


def reproduction_page(reproduction: Reproduction) -> str:
    figures = reproduction.figures
    return render(
        "reproduce.html",
        reproduction=reproduction,
        is_full=reproduction.effort == FULL,
        figures=figures,
        charts={key: _chart(figure) for key, figure in figures.items()},
    )


def _chart(figure: Figure) -> dict[str, Any]:
    methods = [curve.name.partition(",")[0] for curve in figure.curves]
    data = []
    for at, (curve, method) in enumerate(zip(figure.curves, methods, strict=True)):
        variant = methods[:at].count(method) if method in _COLORS else 0
        data.append(_trace(figure, curve, _COLORS.get(method, color(at)), variant))
    layout = {"xaxis": _x_axis(figure), "yaxis": _y_axis(figure), "showlegend": True}
    return {
        "data": data,
        "layout": {**layout, "scattermode": "group", "scattergap": 0.5}
        if figure.kind == "cases"
        else layout,
    }


def _trace(figure: Figure, curve: Curve, ink: str, variant: int) -> dict[str, Any]:
    trace: dict[str, Any] = {"type": "scatter", "name": curve.name, "x": curve.x, "y": curve.mean}
    if figure.kind == "points":
        return {**trace, "mode": "markers", "marker": {"color": ink, "size": 3}}
    dash, symbol = _VARIANTS[variant]
    # The central methods are drawn last, and would hide a protocol that scores the same.
    width = 4 if curve.name == SUMS else 2
    trace |= {"mode": "lines", "line": {"color": ink, "width": width, "dash": dash}}
    if len(curve.x) > _MAX_MARKERS:
        return trace
    bars = {"array": curve.deviation, "color": ink, "thickness": 0.6, "width": 2}
    return {
        **trace,
        "mode": "markers" if figure.kind == "cases" else "lines+markers",
        "marker": {"color": ink, "size": 9 if figure.kind == "cases" else 6, "symbol": symbol},
        "error_y": bars,
    }


def _x_axis(figure: Figure) -> dict[str, Any]:
    axis: dict[str, Any] = {"title": {"text": figure.x_label}}
    if len(xs := figure.curves[0].x) <= _MAX_MARKERS:
        axis["tickvals"] = xs
    return {**axis, "type": "log"} if figure.log_x else axis


def _y_axis(figure: Figure) -> dict[str, Any]:
    axis: dict[str, Any] = {"title": {"text": figure.y_label}}
    if figure.kind == "points":
        return {**axis, "scaleanchor": "x"}
    if figure.log_y:
        return {**axis, "type": "log", "dtick": "D2", "minorloglabels": "complete"}
    if figure.measure != "f_score":
        return {**axis, "rangemode": "tozero"}
    # F-scores differ in the second digit, which an axis from 0 would hide.
    lows = (m - d for c in figure.curves for m, d in zip(c.mean, c.deviation, strict=True))
    return {**axis, "range": [min(lows) - _F_MARGIN, 1 + _F_MARGIN]}
