"""Merging the cells of many Dask tasks, on the workers."""

from collections.abc import Sequence
from typing import Any

from dask import delayed

from dsmeans.clustering.cells import Cells
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.clustering.gaps import compress_filled

# Each merge makes the cells a little coarser, so the tree is kept flat: two levels for 1,000 tasks.
_FAN_IN = 32


def merge_in_tree(parts: Sequence[Any], options: FitOptions) -> Any:
    """Delayed cells, no more of them than one fit takes, from any number of delayed parts.

    The tree's shape depends on the number of parts alone, so neither the number of workers nor
    the loss of one changes the result.
    """
    merged = [
        delayed(_merge)(options, *parts[start : start + _FAN_IN])
        for start in range(0, len(parts), _FAN_IN)
    ]
    return merged[0] if len(merged) == 1 else merge_in_tree(merged, options)


def _merge(options: FitOptions, *parts: Cells) -> Cells:
    cells = Cells.concatenate(parts)
    return compress_filled(cells, options.max_cells(cells.n_columns), options.scale)
