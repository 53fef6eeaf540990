"""The map of the cells: axes to choose from, which static/map.js draws."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.model import Model
from dsmeans.report.colors import color
from dsmeans.report.members import MAX_CELLS, Members
from dsmeans.report.profiles import MAX_LISTED
from dsmeans.report.projection import Layers, Projection, clarity, draw_apart
from dsmeans.report.shown_columns import ShownColumn
from dsmeans.report.wording import chart_text, rounded

# Below this clarity a projection is a heap, and the map opens with the clusters drawn apart.
_MIN_CLARITY = 0.6
# Above this, drawing them apart would add nothing.
_FULL_CLARITY = 0.97
# A live map turns only for this much more clarity.
_WORTH_TURNING = 0.1
# A reader who has zoomed in stays on their projection for this many turns.
_TURNS_KEPT = 4
# More shaded areas than this would slow the page, so each cluster then gets just one.
_MAX_AREAS = 1500
# Numbers for the cells, and as many for the areas: 2 MB of the page each.
_MAX_VALUES = 300_000
_MIN_CELLS = 500
_FRAME_MARGIN = 0.05


class Pin(NamedTuple):
    """One row to point out."""

    label: str
    values: Sequence[float]  # in transformed units


class CellMap(NamedTuple):
    content: dict[str, Any]  # for the script
    views: list[str]  # of "projection", "apart" and "columns"; the first is shown first
    columns: dict[int, ShownColumn]  # those on offer, by their place in the table
    opening: list[int]  # those that the view "columns" opens with
    n_far: int
    # What the map of the next model starts from.
    projections: list[Projection]  # the one in use last
    places: dict[int, np.ndarray]  # of each id, when drawn apart


def cells_that_fit(n_columns: int) -> int:
    return min(MAX_CELLS, max(_MIN_CELLS, _MAX_VALUES // n_columns))


def map_of(
    model: Model,
    members: Members,
    columns: dict[int, ShownColumn],
    opening: list[int],
    pins: Sequence[Pin] = (),
    earlier: CellMap | None = None,
) -> CellMap:
    pinned = np.array([pin.values for pin in pins], float).reshape(-1, len(model.columns))
    whole = Layers(members.cells, model.prototypes, Cells.from_rows(pinned))
    owners = model.prototype_clusters
    if len(owners) > min(_MAX_AREAS, _MAX_VALUES // (2 * len(columns))):
        owners = np.arange(model.n_clusters)

    def axis(layers: Layers, j: int) -> dict[str, Any]:
        cells, areas, spots = (Cells(c.count, c.mean[:, [j]], c.variance[:, [j]]) for c in layers)
        if len(owners) < len(areas):
            areas = areas.merge(model.prototype_clusters)
        return _axis(Layers(cells, areas, spots), members.far)

    views, planes, projections = ["columns"], {}, []
    places: dict[int, np.ndarray] = {}
    if len(model.columns) > 2:
        projections = _projections(model, members, whole, earlier.projections if earlier else [])
        planes = {projection.name: projection.apply(whole) for projection in projections}
        flat = planes[projections[-1].name]
        views = _views(model, clarity(model, members, flat), earlier.views if earlier else [])
        if "apart" in views:
            kept = earlier.places if earlier else {}
            planes["apart"], places = draw_apart(model, members, whole, flat, kept)

    content = {
        "ids": model.ids.tolist(),
        "colors": [color(id_) for id_ in model.ids.tolist()],
        "cells": {
            "cluster": members.clusters.tolist(),
            "rows": rounded(members.cells.count, 1),
            "far": members.far.astype(int).tolist(),
        },
        "areas": owners.tolist(),
        "pins": [chart_text(pin.label) for pin in pins],
        "projection": projections[-1].name if projections else None,
        "planes": {name: [axis(plane, 0), axis(plane, 1)] for name, plane in planes.items()},
        "columns": {
            j: axis(whole, j)
            | {"name": chart_text(column.label), "scale": column.scale, "unit": column.unit}
            for j, column in columns.items()
        },
    }
    return CellMap(content, views, columns, opening, int(members.far.sum()), projections, places)


def _projections(
    model: Model, members: Members, whole: Layers, earlier: list[Projection]
) -> list[Projection]:
    fresh = Projection.of(model, members)
    if not earlier:
        return [fresh]
    now, best = (clarity(model, members, p.apply(whole)) for p in (earlier[-1], fresh))
    if best - now < _WORTH_TURNING:
        return earlier
    return [*earlier[-_TURNS_KEPT:], fresh.turned_towards(earlier[-1])]


def _views(model: Model, clear: float, earlier: list[str]) -> list[str]:
    if model.n_clusters > MAX_LISTED or (clear >= _FULL_CLARITY and "apart" not in earlier):
        return ["projection", "columns"]
    first_two = ["apart", "projection"] if clear < _MIN_CLARITY else ["projection", "apart"]
    return earlier if "apart" in earlier else [*first_two, "columns"]


def _axis(layers: Layers, far: np.ndarray) -> dict[str, Any]:
    """Positions along one axis, and a frame around all but the far cells."""
    values, centers, pins = (layer.mean[:, 0] for layer in layers)
    radii = 2 * np.sqrt(layers.prototypes.variance[:, 0])
    framed = np.concatenate([values[~far], centers - radii, centers + radii, pins])
    low, high = float(framed.min()), float(framed.max())
    width = high - low or abs(high) or 1.0
    # Far cells get into the frame if that costs little room.
    close = values[(values > low - width / 4) & (values < high + width / 4)]
    low, high = min(low, float(close.min())), max(high, float(close.max()))
    step = width / 1e5
    return {
        "cells": rounded(values, step),
        "centers": rounded(centers, step),
        "radii": rounded(radii, step),
        "pins": rounded(pins, step),
        "frame": [low - _FRAME_MARGIN * width, high + _FRAME_MARGIN * width],
    }
