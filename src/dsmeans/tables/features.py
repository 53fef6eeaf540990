"""Which columns are features, judged from a table's first rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from dsmeans.clustering.categories import level_columns
from dsmeans.clustering.columns import Column, names_of
from dsmeans.clustering.logs import Log, with_logs
from dsmeans.errors import InputError
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.formats.text import TextSource
from dsmeans.tables.infer.numbers import Marks, to_numbers
from dsmeans.tables.names import NameIndex, listed, unnamed
from dsmeans.tables.source import SAMPLE_ROWS, Source
from dsmeans.tables.table import Table, partitions_of
from dsmeans.words import MISSING

# How far to look for the first values of a column that starts out empty.
_SEARCHED_ROWS = 200_000
# Fewer rows than this may count up by chance.
_LEAST_ROWS = 8
# Levels are looked for in this many rows, as a file may be sorted by them.
_LEVEL_ROWS = 2_000_000
_MAY_BE_CATEGORY = ("text", "true or false")

# What pandas and R leave of a frame's index, which need not be in order.
_INDEX_NAME = re.compile(r"unnamed:? 0(\.\d)?|__index_level_\d+__|level_0|\.\.\.1", re.IGNORECASE)
_ID_WORDS = frozenset({"id", "uid", "uuid", "guid", "pk", "idx", "rowid", "rownum"})
_SERIAL_WORDS = frozenset({"index", "key", "no", "nr", "num", "number", "row", "line", "seq"})
# Names for digits that are no amount, with the fewest digits that such a code has. A flag or an
# amount under such a name, as in "has phone", has fewer.
_CODE_DIGITS = {
    re.compile(r"\b(zip|plz|(zip|post|postal) ?code)$"): 3,
    re.compile(r"\b((tele|cell)?phone|tel|fax|^mobile|ssn|ean|isbn)( (no|nr|number))?$"): 7,
}
_TIME_WORDS = frozenset({"timestamp", "datetime", "date", "ts"})
_EVENT_WORDS = frozenset({"created", "updated", "modified", "joined", "registered", "signup"})
_MAYBE_TIME_WORDS = frozenset({"time", "t", "epoch", "unix", "at", "start", "end", "day"})
_CLASS_NAMES = frozenset({"label", "labels", "class", "target", "cluster", "truth"})
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d{2,4})([ T:].*)?$"
    r"|^(\d\d? [A-Za-z]{3,9}|[A-Za-z]{3,9} \d\d?),? \d{4}([ ,].*)?$"
    r"|^\d\d?:\d\d(:\d\d)?([. ].*)?$"
)
_WITH_UNIT = r"^[-+]?\d[\d.,]*\s?([\p{L}°][\p{L}°/²³]{0,5})$"


@dataclass(frozen=True)
class Choice:
    columns: tuple[Column, ...]
    left_out: dict[str, str]
    """Why each other column is not a feature."""
    hints: tuple[str, ...] = ()
    log: Log = "none"
    """What `with_logs` makes of `columns`, once there are rows to judge by."""

    @property
    def names(self) -> list[str]:
        return names_of(self.columns)

    def with_logs(self, rows: np.ndarray, scale: bool) -> Self:
        return replace(self, columns=with_logs(rows, self.columns, self.log, scale))


def choose_columns(
    table: Table,
    columns: Sequence[str] = (),
    ignore: Sequence[str] = (),
    log: Sequence[str] = (),
    categories: Sequence[str] = (),
) -> Choice:
    """The features: `columns` if given, or else each column of measurements not in `ignore`.

    `log` may be just "auto", as if empty, or "none". `categories` may be just "auto".
    """
    if not columns:
        table.find_late_columns()
    mode = log[0] if list(log) in (["auto"], ["none"]) else None if log else "auto"
    is_auto = list(categories) == ["auto"]
    asked, ignored, logged, named = (
        dict.fromkeys(map(table.find, names))
        for names in (columns, ignore, () if mode else log, () if is_auto else categories)
    )
    asked |= named if asked else {}
    left_out = {name: "ignored" for name in table.names if name in ignored}
    if asked:
        left_out |= {n: "not asked for" for n in table.names if n not in asked and n not in ignored}
    else:
        left_out |= {n: "partition" for n in table.partitions if n not in ignored | named}
    candidates = [name for name in asked or table.names if name not in left_out]
    samples = _samples(
        table.sample, candidates, lambda empty: table.frames([table.names[0], *empty])
    )
    values, offered = {}, []
    for name, cells in samples.items():
        if name in named:
            continue
        with blaming(table.files[0].name):
            numbers = _finite_numbers(cells, table.marks)
            if name in asked and not len(numbers) and name not in logged and _n_levels(cells):
                named[name] = None
            elif name in asked or name in logged:
                _require_numbers(cells, numbers)
                values[name] = numbers
            elif reason := _why_not(cells, numbers):
                left_out[name] = reason
                offered += [name] * (reason in _MAY_BE_CATEGORY and _n_levels(cells) > 0)
            else:
                values[name] = numbers
    unasked, offered = (offered, []) if is_auto or not (values or named) else ([], offered)
    levels = _read_levels(table, [name for name in named if name in samples], unasked)
    if not (values or levels):
        raise _no_features(table, left_out)
    if stray := [name for name in logged if name not in values]:
        raise InputError(f"--log names {listed(stray)}, which is not among the columns used")
    if not asked:
        _refuse_sparse_vectors(list(values))
        for file, source in table.sources():
            with blaming(file.name):
                _refuse_added_columns(table, source, ignore)
    each = levels | {name: (Column(name, name in logged),) for name in values}
    offered = [name for name in offered if _n_levels(samples[name]) > 1]
    return Choice(
        tuple(column for name in candidates for column in each.get(name, ())),
        {name: left_out[name] for name in table.names if name in left_out and name not in each},
        _hints(values, list(levels), offered) if not asked else (),
        mode or list(logged),
    )


def match_columns(table: Table, columns: Sequence[Column]) -> list[Column]:
    """A model's columns under the table's names: by position, if either side has no names."""
    names = names_of(columns)
    theirs = dict(zip(names, _match_names(table, names), strict=True))
    return [replace(column, name=theirs[column.name]) for column in columns]


def _match_names(table: Table, names: list[str]) -> list[str]:
    index = NameIndex(table.names)
    if all(map(index.get, names)):
        return names
    if not table.named and len(table.names) == len(names):
        return table.names
    if names == unnamed(len(names)) and not any(map(index.get, names)):
        features = table.names if len(table.names) == len(names) else choose_columns(table).names
        if len(features) == len(names):
            return features
    return [table.find(name) for name in names]


def _n_levels(cells: pl.Series) -> int:
    is_text = cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean)
    return len(level_columns(cells.name, [cells])) if is_text else 0


def _read_levels(
    table: Table, asked: list[str], unasked: list[str]
) -> dict[str, tuple[Column, ...]]:
    """One level tells no rows apart, so such a column is taken only if it is `asked` for."""
    names, frames, n_rows = [*asked, *unasked], [], 0
    for frame in table.frames([table.names[0], *names]) if names else ():
        if nested := [name for name in names if frame[name].dtype.is_nested()]:
            raise InputError(f"column {nested[0]!r} holds lists or records, and no category")
        frames.append(frame)
        if (n_rows := n_rows + frame.height) >= _LEVEL_ROWS:
            break
    levels = {name: level_columns(name, (frame[name] for frame in frames)) for name in names}
    if flat := [name for name in asked if not levels[name]]:
        raise InputError(f"column {flat[0]!r} is no category: too few of its values repeat")
    return {name: found for name, found in levels.items() if name in asked or len(found) > 1}


def _samples(
    sample: pl.DataFrame, names: Sequence[str], read: Callable[[list[str]], Iterable[pl.DataFrame]]
) -> dict[str, pl.Series]:
    """Each column's first cells, or later ones where the first are all missing."""
    samples = {name: sample[name] for name in names}
    starts_empty = (c for c in samples.values() if str(c[0]).strip().lower() in MISSING)
    empty = [cells.name for cells in starts_empty if _present(cells).is_empty()]
    if not empty:
        return samples
    n_rows = 0
    for frame in read(empty):
        for name in empty:
            if _present(samples[name]).is_empty():
                samples[name] = _present(frame[name].head(_SEARCHED_ROWS - n_rows))[:SAMPLE_ROWS]
        if (n_rows := n_rows + frame.height) >= _SEARCHED_ROWS:
            break
    return samples


def _present(cells: pl.Series) -> pl.Series:
    cells = cells.drop_nulls()
    if cells.dtype.is_float():
        return cells.filter(cells.is_finite())
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String).str.strip_chars()
        return cells.filter(~cells.str.to_lowercase().is_in(MISSING))
    return cells


def _finite_numbers(cells: pl.Series, marks: Marks) -> np.ndarray:
    numbers = to_numbers(cells, marks).to_numpy().astype(np.float64)
    return numbers[np.isfinite(numbers)]


def _require_numbers(cells: pl.Series, numbers: np.ndarray) -> None:
    if not len(numbers):
        present = _present(cells)
        holds = f"holds text such as {str(present[0])[:40]!r}" if len(present) else "is empty"
        raise InputError(
            f"column {cells.name!r} {holds}; only numbers and categories can be clustered"
        )


def _why_not(cells: pl.Series, numbers: np.ndarray) -> str | None:
    """Why a column is no feature, if it is not."""
    if cells.dtype.is_temporal():
        return "timestamp"
    if cells.dtype == pl.Boolean:
        return "true or false"
    if 2 * len(numbers) < len(cells) or not len(numbers):
        present = _present(cells)
        if present.is_empty():
            return "empty"
        if 2 * len(numbers) < len(present):
            return _kind_of_text(present)
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", cells.name)
    words = [word.lower() for word in words] or [""]
    if _INDEX_NAME.fullmatch(cells.name) or _is_row_number(numbers):
        return "row number"
    if _is_timestamp(words, numbers):
        return "timestamp"
    if _is_code(words, numbers):
        return "code"
    return "id" if _is_id(words, numbers) else None


def _kind_of_text(present: pl.Series) -> str:
    if present.dtype != pl.String:
        return "not numbers"
    if present.str.to_lowercase().is_in(["true", "false"]).all():
        return "true or false"
    if 2 * present.str.contains(_DATE).sum() > len(present):
        return "timestamp"
    units = present.str.extract(_WITH_UNIT).drop_nulls()
    # A few values such as 2nd or 4G are categories; many values with one unit are measurements.
    if 2 * len(units) > len(present) and units.n_unique() <= 3 < present.n_unique() // 4:
        example = present.filter(present.str.contains(_WITH_UNIT))[0]
        raise InputError(
            f"column {present.name!r} holds numbers with units, such as {example!r}: move the"
            " unit to the header, or leave the column out with --ignore"
        )
    return "text"


def _is_row_number(numbers: np.ndarray) -> bool:
    """Whole numbers that count up by one, a few dropped rows allowed for."""
    if len(numbers) < _LEAST_ROWS or (numbers % 1).any():
        return False
    steps = np.diff(numbers)
    return bool((steps >= 1).all() and (steps == 1).mean() >= 0.9)


def _is_timestamp(words: list[str], numbers: np.ndarray) -> bool:
    low, high = numbers.min(), numbers.max()
    # The years 2001 to 2099, in seconds down to nanoseconds.
    unix = any(1e9 * unit <= low and high <= 4.1e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    calendar = (low >= 19000101 and high <= 21001231) or (low >= 25569 and high <= 73050)
    steps = np.diff(numbers)
    in_order = len(numbers) >= _LEAST_ROWS and high > low and bool((steps >= 0).all())
    if words[-1] == "timestamp" or (len(words) == 1 and words[0] in _TIME_WORDS):
        return True
    if _TIME_WORDS.intersection(words):
        return unix or calendar or in_order
    if _EVENT_WORDS.intersection(words):
        return unix or calendar
    if _MAYBE_TIME_WORDS.intersection(words) or words[-1].endswith("time"):
        return unix or (in_order and (calendar or words in (["time"], ["t"])))
    return unix and in_order and len(np.unique(numbers)) > _LEAST_ROWS


def _is_code(words: list[str], numbers: np.ndarray) -> bool:
    name, usual = " ".join(words), np.median(numbers)
    return not (numbers % 1).any() and any(
        pattern.search(name) and usual >= 10 ** (n - 1) for pattern, n in _CODE_DIGITS.items()
    )


def _is_id(words: list[str], numbers: np.ndarray) -> bool:
    if (numbers % 1).any():
        return False
    if words[-1] in _ID_WORDS or (words[0] == "id" and len(words) > 1):
        return True
    distinct = len(np.unique(numbers)) == len(numbers)
    if words[-1] in _SERIAL_WORDS:
        return distinct and (len(words) == 1 or len(numbers) >= _LEAST_ROWS)
    return False


def _refuse_added_columns(table: Table, source: Source, ignore: Sequence[str]) -> None:
    """A later file must not bring a feature that the first one lacks."""
    if isinstance(source, TextSource) and not table.open_ended:
        source.find_late_columns()
    known = {*table.spell(source, [*table.names, *ignore]), *partitions_of(source)}
    added = [name for name in source.sample.columns if name not in known]
    samples = _samples(source.sample, added, lambda empty: (p.raw for p in source.parts((), empty)))
    for name, cells in samples.items():
        if not _why_not(cells, _finite_numbers(cells, source.marks)):
            raise InputError(
                f"column {name!r} is not in {table.files[0].name}; name the columns"
                " that all files share with --columns"
            )


def _refuse_sparse_vectors(names: list[str]) -> None:
    for name in names:
        vector = name.removesuffix(".indices[0]")
        if vector != name and f"{vector}.values[0]" in names:
            raise InputError(
                f"column {vector!r} holds sparse vectors, as Spark writes them; save them as"
                " arrays with Spark's vector_to_array, or name other columns with --columns"
            )


def _no_features(table: Table, left_out: dict[str, str]) -> InputError:
    reasons = [f"{name[:40]!r} ({why})" for name, why in left_out.items()]
    shown = ", ".join(reasons[:6]) + (", ..." if len(reasons) > 6 else "")
    return InputError(
        f"{table.files[0].name}: there is no numeric column to cluster, only {shown};"
        " --columns takes ids and timestamps too"
    )


def _hints(values: dict[str, np.ndarray], taken: list[str], offered: list[str]) -> tuple[str, ...]:
    hints = []
    if offered:
        hints.append(f"to cluster by {listed(offered)} too, add --categories auto")
    for name in [*taken, *(name for name, numbers in values.items() if not (numbers % 1).any())]:
        if name.lower() in _CLASS_NAMES:
            hints.append(
                f"{name!r} was used as a feature; if it names classes, add --ignore {name}"
            )
    return tuple(hints)
