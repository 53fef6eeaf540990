"""Writing each input row's cluster to CSV, Parquet or JSON Lines."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import IO, Any

import numpy as np
import polars as pl

from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.tables import names
from dsmeans.tables.batch import Batch

_OWN_COLUMNS = ("row", "cluster", "outlier_score")
_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet")
# Finer digits of a score are noise, and would double the size of a text file.
_SCORE_DECIMALS = 6
# What a spreadsheet would run: these first characters, unless the cell is a plain number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^\s*[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?\s*$"


class LabelWriter:
    """Numbers the input rows from 0, and hands each batch of labels to `write`."""

    def __init__(self, write: Callable[[pl.DataFrame], None]) -> None:
        self._write = write
        self._n_rows = 0

    def add(
        self,
        batch: Batch,
        ids: np.ndarray,
        scores: np.ndarray,
        chances: Mapping[str, np.ndarray] = MappingProxyType({}),
    ) -> None:
        """Label a batch's input rows. The arrays go with `batch.rows`."""
        first, self._n_rows = self._n_rows, self._n_rows + len(batch.usable)
        own = [
            pl.Series(np.arange(first, self._n_rows)),
            _spread(pl.Series(ids, dtype=pl.Int64), batch.usable),
        ]
        for values in (scores, *chances.values()):
            own.append(
                _spread(pl.Series(values, dtype=pl.Float64).round(_SCORE_DECIMALS), batch.usable)
            )
        header = names.clean([*_OWN_COLUMNS, *chances, *batch.kept.columns])
        self._write(pl.DataFrame(dict(zip(header, [*own, *batch.kept], strict=True))))


@contextmanager
def write_labels(path: Path) -> Iterator[LabelWriter]:
    """A writer whose file appears at `path` only once it is complete. "-" is CSV on stdout."""
    if str(path) == "-":
        yield LabelWriter(_text_writer(sys.stdout.buffer, ".csv"))
        return
    suffix = label_format(path)
    with write_atomically(path) as temporary:
        if suffix == ".parquet":
            with _parquet_writer(temporary) as write:
                yield LabelWriter(write)
        else:
            with temporary.open("wb") as stream:
                yield LabelWriter(_text_writer(stream, suffix))


def label_format(path: Path) -> str:
    suffix = ".csv" if str(path) == "-" else path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{path}: the name of a labels file ends in one of {', '.join(_SUFFIXES)}")
    return suffix


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse, before any long work, a path that cannot be written or would destroy something."""
    paths = [Path(path) for path in outputs if path is not None and str(path) != "-"]
    for position, path in enumerate(paths):
        if path.exists() and any(Path(i).exists() and path.samefile(i) for i in inputs):
            raise InputError(f"{path} is an input, and will not be overwritten")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder or a device; name a file")
        if not path.parent.is_dir():
            raise InputError(f"{path}: there is no folder {path.parent}")
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path}: the folder {path.parent} is not writable")
        if path.resolve() in [earlier.resolve() for earlier in paths[:position]]:
            raise InputError(f"{path} is named for two outputs")


def defuse(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with an apostrophe before any text or name that a spreadsheet would run."""
    header = _defused(pl.Series(frame.columns, dtype=pl.String))
    columns = (_defused(_as_text(c)) if _is_text(c.dtype) else c for c in frame)
    return pl.DataFrame(dict(zip(names.clean(header.to_list()), columns, strict=True)))


def _defused(text: pl.Series) -> pl.Series:
    runs = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(runs, text) if runs.any() else text


def _is_text(dtype: pl.DataType) -> bool:
    return not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time))


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series([v if v is None else json.dumps(v, default=str) for v in column.to_list()])
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    return column.bin.encode("hex") if column.dtype == pl.Binary else column.cast(pl.String)


def _spread(values: pl.Series, usable: np.ndarray) -> pl.Series:
    if len(values) == len(usable):
        return values
    return values.clear(len(usable)).scatter(np.flatnonzero(usable), values)


def _text_writer(stream: IO[bytes], suffix: str) -> Callable[[pl.DataFrame], None]:
    header = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal header
        if suffix in (".jsonl", ".ndjson"):
            frame.with_columns(pl.col(pl.Binary).bin.encode("hex")).write_ndjson(stream)
        else:
            separator = "\t" if suffix == ".tsv" else ","
            safe = defuse(frame)
            # A spreadsheet may split at any of these, and find a formula in what follows.
            splits = any(c.str.contains("[,;\t]").any() for c in safe if c.dtype == pl.String)
            style: Any = "non_numeric" if splits else "necessary"
            if header:
                safe.clear().write_csv(stream, separator=separator)
            safe.write_csv(stream, separator=separator, include_header=False, quote_style=style)
        header = False

    return write


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Polars cannot append to a Parquet file, so batches wait on disk and are joined at the end."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".dsmeans-") as folder:
        pieces: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            pieces.append(Path(folder, f"{len(pieces)}.parquet"))
            frame.write_parquet(pieces[-1], compression="lz4", statistics=False)

        yield write
        scans = [pl.scan_parquet(piece, glob=False, hive_partitioning=False) for piece in pieces]
        pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(path)
