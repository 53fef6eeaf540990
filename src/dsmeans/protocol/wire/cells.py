"""Cells as bytes: compactly when they are rounded, and exactly in any case."""

from typing import Annotated

import msgspec
import numpy as np

from dsmeans.clustering.cells import Cells
from dsmeans.protocol.wire.format import (
    MAX_MESSAGE_BYTES,
    BadMessage,
    Count,
    Format,
    deflate,
    inflate,
)
from dsmeans.protocol.wire.integers import pack_integers, unpack_integers
from dsmeans.protocol.wire.rounding import (
    GRADES_PER_OCTAVE,
    MAX_GRADE,
    MIN_GRADE,
    grade_of,
    mean_step,
    variance_of,
)

# Past this, float64 no longer holds every whole number.
_MAX_WHOLE = 2**53
_MAX_MEAN = 2.0 ** (MAX_GRADE // GRADES_PER_OCTAVE // 2)
# A float takes this many bytes in MessagePack, and no integer or list header takes more.
_NUMBER_BYTES = 9


class _Rounded(msgspec.Struct, array_like=True, omit_defaults=True):
    """Both fields of bytes go column by column, so that neighbours are alike."""

    n_columns: Annotated[int, msgspec.Meta(ge=1, le=MAX_MESSAGE_BYTES)]
    n_cells: Count
    # The counts. Then, wherever rows vary, each variance's grade as its change from the last, and
    # each mean in steps.
    integers: bytes
    # Deflated: the value that all rows share, or None where they vary. Empty if they all vary.
    shared: bytes = b""
    # Whether the variances' grades are given. If not, they are in whole octaves.
    is_graded: bool = False


class _Exact(msgspec.Struct, array_like=True):
    n_columns: int
    # One row per cell: count, means, variances, as little-endian float64.
    table: bytes


_ROUNDED = Format("rounded cells", _Rounded, version=1)
_SHARED = Format("shared values", list[int | float | None], version=1)
_EXACT = Format("cells", _Exact, version=1)


def pack_cells(cells: Cells) -> bytes:
    """Encode cells from `round_cells`, without loss."""
    grade = grade_of(cells.variance)
    varies, mean = (cells.variance > 0).T, cells.mean.T
    multiples = mean[varies] / mean_step(cells.count, grade).T[varies]
    integers = np.concatenate([cells.count, np.diff(grade.T[varies], prepend=0), multiples])
    rounded = _Rounded(cells.n_columns, len(cells), pack_integers(integers), is_graded=True)
    if not varies.all():
        shared = np.full(mean.shape, None)
        shared[~varies] = np.array(list(map(_shortest, mean[~varies].tolist())), dtype=object)
        rounded.shared = deflate(_SHARED.encode(shared.ravel().tolist()))
    return _ROUNDED.encode(rounded)


def unpack_cells(data: bytes, max_values: int = MAX_MESSAGE_BYTES) -> Cells:
    """Decode and check cells, of which there may be at most `max_values` / columns."""
    rounded = _ROUNDED.decode(data)
    if rounded.n_cells * rounded.n_columns > max_values:
        raise BadMessage(f"{rounded.n_cells} cells of {rounded.n_columns} columns are too many")
    mean, varies = _unpack_shared(rounded)
    n_varying = np.count_nonzero(varies)
    integers = unpack_integers(rounded.integers, rounded.n_cells + 2 * int(n_varying))
    count, changes, multiples = np.split(integers, rounded.n_cells + np.array([0, n_varying]))
    grade = np.zeros(mean.shape, dtype=np.int64)
    grade[varies] = np.cumsum(changes) * (1 if rounded.is_graded else GRADES_PER_OCTAVE)
    if not (_within(count, 1, _MAX_WHOLE) and _within(grade, MIN_GRADE, MAX_GRADE)):
        raise BadMessage("a cell's count or variance is out of range")
    mean[varies] = multiples * mean_step(count, grade.T).T[varies]
    if not _within(mean, -_MAX_MEAN, _MAX_MEAN):
        raise BadMessage("a cell's mean is not finite, or too large")
    return Cells(count, mean.T, np.where(varies, variance_of(grade), 0.0).T)


def _unpack_shared(rounded: _Rounded) -> tuple[np.ndarray, np.ndarray]:
    """By column and cell: the shared values, and where there is none."""
    shape = (rounded.n_columns, rounded.n_cells)
    if not rounded.shared:
        return np.zeros(shape), np.ones(shape, dtype=bool)
    size = rounded.n_columns * rounded.n_cells
    shared = _SHARED.decode(inflate(rounded.shared, _NUMBER_BYTES * (size + 1)))
    if len(shared) != size:
        raise BadMessage(f"{len(shared)} shared values do not match {size} places")
    varies = np.array([value is None for value in shared], dtype=bool)
    return np.array(shared, dtype=np.float64).reshape(shape), varies.reshape(shape)


def dump_cells(cells: Cells) -> bytes:
    """Encode any cells exactly, for a site's own records."""
    table = np.column_stack([cells.count, cells.mean, cells.variance]).astype("<f8", copy=False)
    return _EXACT.encode(_Exact(cells.n_columns, table.tobytes()))


def load_cells(data: bytes) -> Cells:
    exact = _EXACT.decode(data)
    width = exact.n_columns
    if width < 1 or len(exact.table) % (8 * (1 + 2 * width)):
        raise BadMessage("the table of cells is cut short")
    table = np.frombuffer(exact.table, "<f8").reshape(-1, 1 + 2 * width)
    count, mean, variance = np.hsplit(table, [1, 1 + width])
    return Cells(count.ravel(), mean, variance)


def _shortest(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) < _MAX_WHOLE else value


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return bool(((values >= low) & (values <= high)).all())
