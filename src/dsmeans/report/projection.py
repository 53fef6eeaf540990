"""Two ways to lay many columns out on a plane."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.kmeans import nearest
from dsmeans.clustering.model import Model
from dsmeans.report.members import Members

# Past this many spreads from the mean, distances shrink like a logarithm. Otherwise one small, far
# cluster would press all the others into a dot.
_LINEAR_SPREADS = 3.0
# Cells count this little beside centres: they choose a direction only where the centres leave one.
_CELL_WEIGHT = 0.02
_MAX_PRINCIPAL_POINTS = 512
_SKETCH_COLUMNS, _POWER_STEPS = 12, 4
_LAYOUT_STEPS = 150
# A cluster drawn apart reaches this share of the way to its nearest neighbour.
_ROOM = 0.4


class Layers(NamedTuple):
    """What a map draws: in all the columns, or on a plane, in two."""

    cells: Cells
    prototypes: Cells
    pins: Cells


class Projection(NamedTuple):
    """Onto the two directions in which a model's centres differ most. Later models may use it."""

    scale: Scale
    directions: np.ndarray  # (d, 2)

    @classmethod
    def of(cls, model: Model, members: Members) -> "Projection":
        centers, near = (_softened(model.scale, c) for c in (model.totals, members.near().cells))
        return cls(model.scale, _principal_directions(centers.mean, near.mean))

    @property
    def name(self) -> str:
        return f"projection {zlib.crc32(self.directions.tobytes()):x}"

    def apply(self, layers: Layers) -> Layers:
        softened, across = (_softened(self.scale, layer) for layer in layers), self.directions
        return Layers(*(Cells(c.count, c.mean @ across, c.variance @ across**2) for c in softened))

    def turned_towards(self, other: "Projection") -> "Projection":
        """The same plane, with its axes as near to the other's as they go (Procrustes)."""
        u, _, vt = np.linalg.svd(self.directions.T @ other.directions)
        return self._replace(directions=self.directions @ u @ vt)


def clarity(model: Model, members: Members, plane: Layers) -> float:
    """The share of clusters, on average over their rows, that the plane does not hide in others."""
    # A cell's mean shows less overlap than its rows have, so each is moved as one of its rows is.
    noise = np.random.default_rng(0).standard_normal(plane.cells.mean.shape)
    points = plane.cells.mean + noise * np.sqrt(plane.cells.variance)
    own = model.prototype_clusters[nearest(points, plane.prototypes.mean)[0]] == members.clusters
    rows = members.cells.count
    return float(
        np.mean(np.bincount(members.clusters, rows * own) / np.bincount(members.clusters, rows))
    )


def draw_apart(
    model: Model, members: Members, whole: Layers, plane: Layers, kept: Mapping[int, np.ndarray]
) -> tuple[Layers, dict[int, np.ndarray]]:
    """The plane with each cluster moved, and shrunk, into a place of its own; and those places.

    An id that has a place in `kept` stays there.
    """
    own, ids = plane.prototypes.merge(model.prototype_clusters), model.ids.tolist()
    fixed = {i: kept[id_] for i, id_ in enumerate(ids) if id_ in kept}
    places = _even_layout(_softened(model.scale, model.totals).mean, own.mean, fixed)
    gaps = _distances(places) + np.diag(np.full(len(places), np.inf))
    radius = 2 * np.sqrt(own.variance.max(axis=1))
    zoom = np.divide(_ROOM * gaps.min(axis=1), radius, out=np.zeros(len(own)), where=radius > 0)

    def moved(cells: Cells, clusters: np.ndarray) -> Cells:
        factor = zoom[clusters, None]
        mean = places[clusters] + factor * (cells.mean - own.mean[clusters])
        return Cells(cells.count, mean, cells.variance * factor**2)

    owners = members.clusters, model.prototype_clusters, model.claim(whole.pins)[0]
    return Layers(*map(moved, plane, owners)), dict(zip(ids, places, strict=True))


def _softened(scale: Scale, cells: Cells) -> Cells:
    scaled = scale.apply(cells)
    ratio = scaled.mean / _LINEAR_SPREADS
    return Cells(cells.count, _LINEAR_SPREADS * np.arcsinh(ratio), scaled.variance / (1 + ratio**2))


def _principal_directions(centers: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """(d, 2). Every centre counts alike, so that rare clusters show."""
    parts = []
    for points, weight in ((centers, 1.0), (cells, _CELL_WEIGHT)):
        some = points[:: -(-len(points) // _MAX_PRINCIPAL_POINTS)]
        parts.append((some - some.mean(axis=0)) * np.sqrt(weight / len(some)))
    points = np.vstack(parts)
    # A full SVD of a wide table takes a second. Narrow it first (Halko, Martinsson and Tropp 2011).
    basis = np.random.default_rng(0).standard_normal((points.shape[1], _SKETCH_COLUMNS))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(points.T @ (points @ basis))[0]
    directions = basis @ np.linalg.svd(points @ basis, full_matrices=False)[2][:2].T
    # The sign is arbitrary. A fixed rule gives every site the same map.
    return directions * np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])


def _even_layout(
    centers: np.ndarray, start: np.ndarray, fixed: dict[int, np.ndarray]
) -> np.ndarray:
    """Stress majorization (de Leeuw 1977), which keeps near clusters nearer than far ones."""
    k = len(centers)
    # The root evens the distances out, and so leaves room between the closest clusters.
    wanted = np.sqrt(_distances(centers))
    wanted = (wanted / (wanted.max() or 1) + 1 - np.eye(k)) / 2
    # Clusters that the projection puts on one spot need a direction to part in.
    places = start / (np.abs(start).max() or 1) + np.random.default_rng(0).normal(0, 1e-3, (k, 2))
    held, spots = list(fixed), np.reshape(list(fixed.values()), (-1, 2))
    places[held] = spots
    for _ in range(_LAYOUT_STEPS):
        pull = wanted / np.maximum(_distances(places), 1e-6)
        places = places.mean(axis=0) + (pull.sum(axis=1)[:, None] * places - pull @ places) / k
        places[held] = spots
    return places


def _distances(points: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", points, points)
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))
