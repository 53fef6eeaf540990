"""Files, folders and standard input as one table."""

import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.formats.detect import blaming, open_source
from dsmeans.tables.formats.text import TextSource
from dsmeans.tables.names import NameIndex, listed, unnamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source

_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".log", ".json", ".jsonl", ".ndjson"}
    | {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc", ".npy"}
    | {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".binetflow", ".gz", ".zst", ".bz2", ".xz"}
)
# Hidden files, Spark's markers, Excel's locks, and the notes that come with a data set.
_NOT_TABLES = (".", "_", "~$", "readme", "license")


class File:
    """One input. A pipe is copied to a temporary file, so that it too can be read twice."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.options = options
        self.path = path
        with blaming(self.name):
            if str(path) == "-":
                self._spool(sys.stdin.buffer)
            elif not path.is_file():
                with path.open("rb") as pipe:
                    self._spool(pipe)

    def open(self) -> Source:
        with blaming(self.name):
            return open_source(self.path, self.options)

    def _spool(self, stream: IO[bytes]) -> None:
        with tempfile.NamedTemporaryFile(prefix="dsmeans-", delete=False) as copy:
            self.path = Path(copy.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            shutil.copyfileobj(stream, copy)


class Table:
    """The rows of some files, in order. The first file with rows names the columns."""

    def __init__(self, files: Sequence[File], options: ReadOptions) -> None:
        self.files, self.options = list(files), options
        self.paths = [file.path for file in files]
        opened = ((file, file.open()) for file in files)
        first = next((pair for pair in opened if pair[1].sample.height), None)
        if first is None:
            raise InputError(f"{files[0].name}: there are no rows")
        self._first_file, self._first = first
        self.marks, self.named = self._first.marks, self._first.named
        self._take_sample()

    def _take_sample(self) -> None:
        self.sample = self._first.sample
        self.names = self.sample.columns
        self._index = NameIndex(self.names)

    def find_late_columns(self) -> None:
        """Complete the names. In JSON Lines that takes a pass, so it is done only on demand."""
        _find_late_columns(self._first_file, self._first)
        self._take_sample()

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if self._index.get(name) is None:
            self.find_late_columns()
        with blaming(self._first_file.name):
            return self._index.find(name)

    def sources(self) -> Iterator[tuple[File, Source]]:
        for file in self.files:
            source = self._first if file is self._first_file else file.open()
            if source.sample.height:
                yield file, source

    def spell(self, source: Source, names: Sequence[str]) -> list[str | None]:
        """What a file calls these columns. One without a header has them in the table's order."""
        theirs = source.sample.columns
        if not source.named and len(theirs) == len(self.names):
            by_place = dict(zip(self.names, unnamed(len(theirs)), strict=True))
            return [by_place.get(self._index.get(name) or name) for name in names]
        index = NameIndex(theirs)
        return [index.get(name) for name in names]

    def parts(
        self, file: File, source: Source, numbers: Sequence[str], raw: Sequence[str]
    ) -> Iterator[Part]:
        """One file's rows, under the names asked for."""
        wanted = [*numbers, *raw]
        if not all(self.spell(source, wanted)):
            _find_late_columns(file, source)
        with blaming(file.name):
            spelled = [
                found or NameIndex(source.sample.columns).find(name)
                for name, found in zip(wanted, self.spell(source, wanted), strict=True)
            ]
            for part in source.parts(spelled[: len(numbers)], spelled[len(numbers) :]):
                yield replace(
                    part, numbers=_named(part.numbers, numbers), raw=_named(part.raw, raw)
                )

    def frames(self, names: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The cells as the files hold them. A column that a file lacks is null."""
        for file, source in self.sources():
            wanted = list(dict.fromkeys(source.sample.columns if names is None else names))
            found = self.spell(source, wanted) if names is not None else wanted
            present = [name for name, spelling in zip(wanted, found, strict=True) if spelling]
            if not present:
                raise InputError(f"{file.name}: there is none of the columns {listed(wanted)}")
            for part in self.parts(file, source, (), present):
                frame = part.filter(~(part.blank | part.broken)).raw
                absent = pl.Series(dtype=pl.String).extend_constant(None, frame.height)
                yield pl.DataFrame({n: frame[n] if n in present else absent for n in wanted})


def open_table(paths: Sequence[Path | str], options: ReadOptions | None = None) -> Table:
    """Open files, folders of them, or "-" for standard input."""
    options = options or ReadOptions()
    if not paths:
        raise InputError("name a file to read, or - for standard input")
    return Table([File(file, options) for path in paths for file in _expand(Path(path))], options)


def _find_late_columns(file: File, source: Source) -> None:
    if isinstance(source, TextSource):
        with blaming(file.name):
            source.find_late_columns()


def _expand(path: Path) -> list[Path]:
    if str(path) != "-" and not path.exists():
        raise InputError(f"{path}: there is no such file")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in path.rglob("*")
        if file.is_file()
        and file.suffix.lower() in _TABLE_SUFFIXES
        and not any(p.lower().startswith(_NOT_TABLES) for p in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"{path}: the folder holds no tables")
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> list[str]:
    """Puts part-2 before part-10."""
    return [
        piece.zfill(20) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))
    ]


def _named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    if frame.columns == list(names):
        return frame
    return pl.DataFrame(dict(zip(names, frame, strict=True)))
