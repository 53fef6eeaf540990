"""The merge tree as a chart, which static/tree.js labels."""

import math
from statistics import median
from typing import Any

from dsmeans.clustering.model.model import Merge, Model
from dsmeans.report.colors import color
from dsmeans.report.wording import share

# More dots than this do not fit side by side on a phone, at full size.
_FEW_LEAVES = 24


def tree_figure(model: Model) -> dict[str, Any]:
    """Joins rise in their order, each by more the farther apart its sides lie."""
    merges = model.merges
    leaves = _leaves(model.ids.tolist(), merges)
    tops = {id_: (float(x), 0.0) for x, id_ in enumerate(leaves)}
    typical = median(merge.cost for merge in merges) or 1
    xs: list[float | None] = []
    ys: list[float | None] = []
    joints, height = [], 0.0
    for (kept, absorbed, cost), chance in zip(merges, model.merge_chances.tolist(), strict=True):
        (x1, y1), (x2, y2) = tops[kept], tops.pop(absorbed)
        height = round(max(math.log1p(cost / typical), height + 1 / len(leaves)), 4)
        xs += [x1, x1, x2, x2, None]
        ys += [y1, height, height, y2, None]
        tops[kept] = round((x1 + x2) / 2, 3), height
        hint = f"{absorbed} merges into {kept}<br>leaving {len(tops)}"
        if not math.isnan(chance):
            hint += f"<br>chance that they are one: {share(max(chance, 1e-4))}"
        joints.append((*tops[kept], hint))

    few = len(leaves) <= _FEW_LEAVES
    branches = {
        "x": xs,
        "y": ys,
        "mode": "lines",
        "line": {"color": "--faint", "width": 1.5 if few else 1},
        "hoverinfo": "skip",
    }
    hints: dict[str, Any] = dict(
        zip(("x", "y", "hovertext"), zip(*joints, strict=True), strict=True)
    )
    hints |= {"mode": "markers", "marker": {"opacity": 0}, "hoverinfo": "text"}
    dots = {
        "y": [0] * len(leaves),
        "mode": "markers",
        "marker": {"color": [color(id_) for id_ in leaves], "size": 11 if few else 5},
        "hovertext": [f"Cluster {id_}" for id_ in leaves],
        "hoverinfo": "text",
    }
    xaxis = {
        "ticktext": [str(id_) for id_ in leaves],
        "range": [-0.5 - len(leaves) / 200, len(leaves) * 1.005 - 0.5],
        "tickangle": 0,
        "showgrid": False,
        "showline": False,
    }
    layout = {"xaxis": xaxis, "yaxis": {"visible": False}, "showlegend": False}
    return {"data": [branches, hints, dots], "layout": layout}


def _leaves(ids: list[int], merges: tuple[Merge, ...]) -> list[int]:
    """The ids in an order in which no branches cross."""
    groups = {id_: [id_] for id_ in ids}
    for merge in merges:
        groups[merge.kept] += groups.pop(merge.absorbed)
    return [id_ for group in groups.values() for id_ in group]
