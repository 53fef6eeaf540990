"""From rows to cells to a model. No clock and no network."""

from typing import TYPE_CHECKING

from dsmeans.exports import on_first_use

if TYPE_CHECKING:
    from dsmeans.clustering.cells import Cells
    from dsmeans.clustering.columns import Column
    from dsmeans.clustering.fit import fit_rows
    from dsmeans.clustering.from_cells import FitOptions, fit_cells

__all__ = ["Cells", "Column", "FitOptions", "fit_cells", "fit_rows"]

__getattr__ = on_first_use(
    __name__,
    {
        "Cells": "cells",
        "Column": "columns",
        "FitOptions": "from_cells",
        "fit_cells": "from_cells",
        "fit_rows": "fit",
    },
)
