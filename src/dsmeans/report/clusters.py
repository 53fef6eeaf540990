"""All that the page says of one model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.columns import names_of
from dsmeans.clustering.model import Model
from dsmeans.report.cell_map import CellMap, Pin, cells_that_fit, map_of
from dsmeans.report.channels import columns_for
from dsmeans.report.curves import Curves, curves_of
from dsmeans.report.members import members_of
from dsmeans.report.merge_tree import tree_figure
from dsmeans.report.profiles import Profile, named_columns, profiles_of, telling_columns
from dsmeans.report.shown_columns import ShownColumn

# The map's menus offer every column of a table up to this wide.
_ALL_OFFERED = 64


class Clusters(NamedTuple):
    model: Model
    n_rows: int
    has_cells: bool
    tabled: list[ShownColumn]  # the columns of each profile's `values`
    profiles: list[Profile]
    map: CellMap
    tree: dict[str, Any] | None
    curves: Curves

    @property
    def has_typical(self) -> bool:
        return any(column.is_typical for column in self.map.columns.values())

    @property
    def n_columns(self) -> int:
        return len(names_of(self.model.columns))


def clusters_of(
    model: Model,
    cells: Cells | None = None,
    sizes: Mapping[int, int] | None = None,
    *,
    pins: Sequence[Pin] = (),
    earlier: "Clusters | None" = None,
) -> Clusters:
    """Keeps the views and columns of the `earlier` one, which the reader may be using."""
    shown, telling = columns_for(model.columns), telling_columns(model)
    profiles = profiles_of(model, shown, telling, sizes)
    earlier_map = earlier.map if earlier and earlier.model.columns == model.columns else None
    offered = {*telling, *named_columns(profiles), *(earlier_map.columns if earlier_map else ())}
    if len(shown) <= _ALL_OFFERED:
        offered = set(range(len(shown)))
    members = members_of(model, cells, cells_that_fit(len(offered)))
    columns = {j: shown[j] for j in sorted(offered)}
    return Clusters(
        model,
        model.n_rows if sizes is None else sum(sizes.values()),
        cells is not None and len(cells) > 0,
        [shown[j] for j in sorted(telling)],
        profiles,
        map_of(model, members, columns, sorted(telling[:2]), pins, earlier_map),
        tree_figure(model) if model.n_clusters > 1 else None,
        curves_of(model, members),
    )
