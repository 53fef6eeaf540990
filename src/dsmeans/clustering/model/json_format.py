"""The model as versioned JSON."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import MAX_VALUE, Column
from dsmeans.clustering.find_k.tree import Tree
from dsmeans.clustering.frame.scale import Scale
from dsmeans.clustering.model import outliers
from dsmeans.clustering.model.events import Event
from dsmeans.clustering.model.outline import Outline
from dsmeans.errors import InputError

if TYPE_CHECKING:
    from dsmeans.clustering.model.model import Model

VERSION = 2
MAX_BYTES = 256 << 20

_Id = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Value = Annotated[float, msgspec.Meta(ge=-2 * MAX_VALUE, le=2 * MAX_VALUE)]
_Positive = Annotated[float, msgspec.Meta(gt=0, le=MAX_VALUE**2)]
_Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Variance = Annotated[float, msgspec.Meta(ge=0, le=4 * MAX_VALUE**2)]


class _Header(msgspec.Struct):
    format: Literal["dsmeans-model"]
    version: int


class _Column(msgspec.Struct, omit_defaults=True):
    name: str
    log: bool
    center: _Value
    spread: _Positive
    unit: Annotated[float, msgspec.Meta(ge=1 / MAX_VALUE, le=MAX_VALUE)] = 1.0
    level: str | None = None


class _Cell(msgspec.Struct):
    id: _Id
    count: _Positive
    mean: list[_Value]
    variance: list[_Variance]


class _Prototype(_Cell):
    unit: _Positive


class _Part(msgspec.Struct, array_like=True):
    prototype: _Id
    leaf: _Id
    count: _Positive
    mean: list[_Value]
    variance: list[_Variance]


class _Document(_Header):
    columns: Annotated[list[_Column], msgspec.Meta(min_length=1)]
    clusters: Annotated[list[_Cell], msgspec.Meta(min_length=1)]
    prototypes: list[_Prototype]
    knots: list[_Positive]
    next_id: _Id
    events: tuple[Event, ...]
    # Version 1 has none of these.
    parts: list[_Part] = []
    joins: list[tuple[_Id, _Id, _Chance | None]] = []
    alternatives: list[tuple[_Id, _Chance]] = []
    contributors: tuple[str, ...] = ()
    amounts: list[_Cell] = []


def encode(model: "Model") -> bytes:
    def rows(ids: np.ndarray, cells: Cells, *more: np.ndarray) -> Any:
        fields = (ids, cells.count, cells.mean, cells.variance, *more)
        return zip(*(field.tolist() for field in fields), strict=True)

    scales = zip(
        model.columns, model.scale.center.tolist(), model.scale.spread.tolist(), strict=True
    )
    outline = model.outline
    parts = rows(outline.leaf, outline.parts)
    document = _Document(
        "dsmeans-model",
        VERSION,
        [_Column(c.name, c.log, center, spread, c.unit, c.level) for c, center, spread in scales],
        [_Cell(*row) for row in rows(model.ids, model.totals)],
        [_Prototype(*row) for row in rows(model.prototype_ids, model.prototypes, model.units)],
        model.knots.tolist(),
        int(model.next_id),
        model.events,
        [
            _Part(*row)
            for row in zip(outline.prototype.tolist(), *zip(*parts, strict=True), strict=True)
        ],
        # JSON writes NaN as null.
        [
            (a, b, round(p, 4))
            for (a, b), p in zip(*map(np.ndarray.tolist, outline.tree), strict=True)
        ],
        model.alternatives,
        model.contributors,
        [] if model.amounts is None else [_Cell(*r) for r in rows(model.ids, model.user_totals)],
    )
    return msgspec.json.encode(document)


def decode(data: bytes) -> dict[str, Any]:
    """The fields of a model, checked."""
    if len(data) > MAX_BYTES:
        raise InputError(f"a model may take at most {MAX_BYTES >> 20} MiB")
    try:
        version = msgspec.json.decode(data, type=_Header).version
        if not 1 <= version <= VERSION:
            raise InputError(
                f"the model has format version {version}; this release reads up to {VERSION}"
            )
        document = msgspec.json.decode(data, type=_Document)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise InputError(f"not a dsmeans model: {error}") from error
    if fault := _find_fault(document):
        raise InputError(f"the model is damaged: {fault}")

    def field(items: list[Any], name: str) -> np.ndarray:
        return np.array([getattr(item, name) for item in items])

    def cells(items: list[Any]) -> Cells:
        return Cells(field(items, "count"), field(items, "mean"), field(items, "variance"))

    scale = Scale(field(document.columns, "center"), field(document.columns, "spread"))
    clusters = np.searchsorted(field(document.clusters, "id"), field(document.prototypes, "id"))
    if parts := document.parts:
        joins = np.array(document.joins, float).reshape(-1, 3)
        tree = Tree(joins[:, :2].astype(np.int64), joins[:, 2].copy())
        outline = Outline(cells(parts), field(parts, "prototype"), field(parts, "leaf"), tree)
        if not outline.agrees_with(clusters):
            raise InputError("the model is damaged: its parts and joins do not make its clusters")
    else:
        outline = Outline.of_prototypes(cells(document.prototypes), clusters, scale)
    return {
        "outline": outline,
        "alternatives": document.alternatives,
        "contributors": document.contributors,
        "columns": tuple(Column(c.name, c.log, c.unit, c.level) for c in document.columns),
        "amounts": cells(document.amounts) if document.amounts else None,
        "scale": scale,
        "ids": field(document.clusters, "id"),
        "totals": cells(document.clusters),
        "prototypes": cells(document.prototypes),
        "prototype_ids": field(document.prototypes, "id"),
        "units": field(document.prototypes, "unit"),
        "knots": np.array(document.knots),
        "next_id": document.next_id,
        "events": document.events,
    }


def _find_fault(document: _Document) -> str | None:
    ids = [cluster.id for cluster in document.clusters]
    cells: tuple[Any, ...] = (*document.clusters, *document.prototypes, *document.parts)
    cells += tuple(document.amounts)
    if any(not len(cell.mean) == len(cell.variance) == len(document.columns) for cell in cells):
        return "a mean or a variance does not have one value for each column"
    if ids != sorted(set(ids)) or ids[-1] >= document.next_id:
        return "cluster ids must ascend, and stay below next_id"
    if [cell.id for cell in document.amounts] not in ([], ids):
        return "there must be amounts for each cluster, or for none"
    if {prototype.id for prototype in document.prototypes} != set(ids):
        return "each cluster needs a prototype, and each prototype a cluster"
    if len(document.knots) != len(outliers.LEVELS) or document.knots != sorted(document.knots):
        return f"there must be {len(outliers.LEVELS)} knots, in ascending order"
    return None
