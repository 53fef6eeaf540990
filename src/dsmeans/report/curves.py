"""How well fewer clusters, and more, would fit: the elbow curve."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells, renumber
from dsmeans.clustering.kmeans import lloyd
from dsmeans.clustering.model import Model
from dsmeans.clustering.partition import split
from dsmeans.report.members import Members

# Points on each side of K. Each costs a pass over the cells.
_POINTS = 16
# Past this product of cells, columns and K, a point beyond K takes a tenth of a second.
_COSTLY, _COSTLY_POINTS = 3e7, 4
# The curves run to twice K, and at least this far beyond it.
_MIN_BEYOND = 7
_LLOYD_ITERATIONS = 3
# With nearly a cluster for each row, no variance is left whatever the data.
_MAX_CLUSTERS_PER_ROW = 0.5


class Curves(NamedTuple):
    n_clusters: int  # the model's
    counts: list[int]  # ascending
    unexplained: list[float]  # the share of the scaled sum of squares that is left within clusters

    def elbow_figure(self) -> dict[str, Any]:
        k = self.n_clusters
        sizes = [11 if count == k else 4 for count in self.counts]
        curve = {
            "x": self.counts,
            "y": [round(part, 5) for part in self.unexplained],
            "mode": "lines+markers",
            "line": {"color": "--accent", "width": 2},
            "marker": {"size": sizes, "opacity": 1, "line": {"width": 0}},
            "cliponaxis": False,
            "hovertemplate": "K = %{x}: %{y:.2%}<extra></extra>",
        }
        across = {"yref": "paper", "line": {"color": "--faint", "width": 1, "dash": "dot"}}
        label = {
            "yref": "paper",
            "yanchor": "bottom",
            "showarrow": False,
            "font": {"color": "--ink"},
        }
        xaxis = {"title": {"text": "clusters"}, "showgrid": False}
        layout = {
            "xaxis": xaxis | ({"dtick": 1} if self.counts[-1] <= 10 else {}),
            "yaxis": {"tickformat": ".0%", "rangemode": "tozero"},
            "shapes": [{"type": "line", "x0": k, "x1": k, "y0": 0, "y1": 1, **across}],
            "annotations": [{"x": k, "y": 1, "text": f"K = {k}", **label}],
            "margin": {"t": 22},
            "hovermode": "x",
        }
        return {"data": [curve], "layout": layout}


def curves_of(model: Model, members: Members) -> Curves:
    """Fewer clusters by merging the model's, more by splitting them. Far cells are left out."""
    near = members.near()
    cells = model.scale.apply(near.cells)
    total = float(cells.pooled().spread[0]) * cells.n_rows
    points: dict[int, float] = {}
    for labels in (*_merged(model, near.clusters), *_split(cells, near.clusters)):
        groups = cells.merge(renumber(labels))
        left = float(groups.count @ groups.spread) / total if total else 0.0
        points.setdefault(len(groups), left)
    counts = sorted(points)
    return Curves(model.n_clusters, counts, [points[count] for count in counts])


def _merged(model: Model, clusters: np.ndarray) -> Iterator[np.ndarray]:
    k, outline = model.n_clusters, model.outline
    leaf = np.zeros(k, np.int64)
    leaf[model.prototype_clusters[outline.prototype]] = outline.leaf
    for count in {*_steps(1, k, _POINTS), max(1, k - 1)}:
        yield outline.tree.cut(count)[leaf[clusters]]


def _split(cells: Cells, labels: np.ndarray) -> Iterator[np.ndarray]:
    k = int(labels.max()) + 1
    most = min(max(2 * k, k + _MIN_BEYOND), len(cells), int(_MAX_CLUSTERS_PER_ROW * cells.n_rows))
    n_points = _POINTS if cells.mean.size * k < _COSTLY else _COSTLY_POINTS
    for count in _steps(k + 1, most, n_points) if most > k else ():
        parts = renumber(split(cells, count, start=labels))
        labels = renumber(lloyd(cells, cells.merge(parts).mean, _LLOYD_ITERATIONS).labels)
        yield labels


def _steps(first: int, last: int, n_points: int) -> list[int]:
    return np.unique(np.linspace(first, last, n_points).round().astype(int)).tolist()
