"""Files, folders and standard input as one table."""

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
from dsmeans.tables.folder import table_files
from dsmeans.tables.formats.columnar import FrameSource, partition_names
from dsmeans.tables.formats.detect import blaming, open_source
from dsmeans.tables.formats.text import TextSource
from dsmeans.tables.names import NameIndex, listed, unnamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Part, Source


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
        self.open_ended = self._first.open_ended
        self.partitions = partitions_of(self._first)
        self._is_complete = not self.open_ended
        self._take_sample()

    def _take_sample(self) -> None:
        self.sample = self._first.sample
        self.names = self.sample.columns
        self._index = NameIndex(self.names)

    def find_late_columns(self) -> None:
        """Complete the names. In JSON Lines that takes a pass, so it is done only on demand."""
        if not self._is_complete and isinstance(self._first, TextSource):
            for file, source in self.sources():
                if source.open_ended and isinstance(source, TextSource):
                    with blaming(file.name):
                        self._first.find_late_columns(source)
            self._take_sample()
        self._is_complete = True

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if self._index.get(name) is None:
            self.find_late_columns()
        with blaming(self._first_file.name):
            if not self._index.get(name) and name in partition_names(self._first_file.path):
                raise InputError(
                    f"{name!r} is a partition, and those are read only from Parquet and Arrow"
                    " files that lack such columns; write it into the files"
                )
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
        return [index.get(name) or (name if source.open_ended else None) for name in names]

    def parts(
        self, file: File, source: Source, numbers: Sequence[str], raw: Sequence[str]
    ) -> Iterator[Part]:
        """One file's rows, under the names asked for."""
        wanted = [*numbers, *raw]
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
    files = [file for path in paths for file in table_files(Path(path), options)]
    return Table([File(file, options) for file in files], options)


def partitions_of(source: Source) -> Sequence[str]:
    """The columns that come from the names of a file's folders."""
    return source.partitions if isinstance(source, FrameSource) else ()


def _named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    if frame.columns == list(names):
        return frame
    return pl.DataFrame(dict(zip(names, frame, strict=True)))
