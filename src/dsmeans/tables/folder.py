"""Which of a folder's files are tables."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from dsmeans.errors import InputError
from dsmeans.tables.formats.detect import blaming, is_packed_table, open_source
from dsmeans.tables.infer.numbers import to_numbers
from dsmeans.tables.options import ReadOptions

# Such a file is read whatever it holds, so that a damaged table stops the run.
_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".binetflow", ".gz", ".zst", ".bz2", ".xz"}
    | {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc", ".npy"}
    | {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
)
# These may hold notes instead. One that cannot be read still stops the run.
_TEXT_SUFFIXES = frozenset({".txt", ".dat", ".data", ".log", ".json"})
# Files that may hold rows, but rows that are also elsewhere, or not yet meant to be read.
_BY_NAME = {
    "hidden, or a tool's own": re.compile(r"[._]|~\$"),
    "a backup or an unfinished copy": re.compile(
        r".*(~|\.(bak|old|orig|tmp|part|partial|crdownload|_copying_))$"
    ),
    "a note": re.compile(r"(readme|licen[sc]e)(\.\w+)?$"),
}
# These formats keep the files of deleted rows, and only their log says which files count.
_LOGGED_FORMATS = {"Delta Lake": "_delta_log", "Hudi": ".hoodie", "Iceberg": "*.metadata.json"}


def table_files(path: Path, options: ReadOptions) -> list[Path]:
    """A file, or the tables in and below a folder. A warning names all that is passed over."""
    if str(path) != "-" and not path.exists():
        raise InputError(f"{path}: there is no such file")
    if str(path) == "-" or not path.is_dir():
        return [path]
    tables: list[Path] = []
    others: dict[str, list[str]] = {}
    for file, reason in _judged(path, options):
        if reason:
            others.setdefault(reason, []).append(repr(str(file.relative_to(path))))
        else:
            tables.append(file)
    passed = "; ".join(f"{', '.join(names)} ({reason})" for reason, names in others.items())
    if not tables:
        raise InputError(f"{path}: the folder holds no tables" + (passed and f", only {passed}"))
    if passed:
        warnings.warn(f"{path}: passed over {passed}", stacklevel=2)
    return tables


def _judged(folder: Path, options: ReadOptions) -> Iterator[tuple[Path, str | None]]:
    """Each entry, and why it is no table, if it is not."""
    entries = sorted(folder.iterdir(), key=_natural_order)
    for name, marker in _LOGGED_FORMATS.items():
        if any(entry.match(marker) for entry in entries):
            raise InputError(
                f"{folder} is part of a {name} table, whose files include deleted rows; export"
                f" the table to Parquet with a {name} reader, and name that file"
            )
    for entry in entries:
        name = entry.name.lower()
        if reason := next((why for why, rule in _BY_NAME.items() if rule.match(name)), None):
            yield entry, reason
        elif entry.is_dir() and not entry.is_symlink():
            yield from _judged(entry, options)
        else:
            yield entry, _why_not(entry, options) if entry.is_file() else "not a regular file"


def _why_not(file: Path, options: ReadOptions) -> str | None:
    suffix = file.suffix.lower()
    if suffix in _TABLE_SUFFIXES or not os.access(file, os.R_OK) or is_packed_table(file):
        return None
    try:
        with blaming(None):
            source = open_source(file, options)
            counts = [to_numbers(cells, source.marks).count() for cells in source.sample]
    except InputError as error:
        return None if suffix in _TEXT_SUFFIXES else str(error).partition(";")[0]
    return None if 2 * max(counts, default=0) > source.sample.height else "no column of numbers"


def _natural_order(path: Path) -> list[str]:
    """Puts part-2 before part-10."""
    pieces = re.split(r"(\d+)", path.name + "/" * path.is_dir())
    return [piece.zfill(20) if piece.isdecimal() else piece for piece in pieces]
