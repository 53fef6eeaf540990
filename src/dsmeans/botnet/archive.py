"""The flows of a node's window, on disk, so that a restart forgets none. They never leave it.

The open epoch is a file for each few seconds. Closing it joins those into one.
"""

import uuid
from pathlib import Path

import msgspec
import polars as pl

from dsmeans.botnet.findings import Totals
from dsmeans.files import write_atomically

# Files of another version are not read.
_SUFFIX = ".v1.parquet"
_CLOSED = "closed"


class Archive:
    """Not safe for several threads."""

    def __init__(self, folder: Path, window: int, drop_after: int | None = None) -> None:
        """Epochs past `drop_after` are of other terms or a wrong clock, and would never close."""
        self._folder, self._window = folder, window
        folder.mkdir(mode=0o700, exist_ok=True)
        self.files = sorted(folder.glob(f"[0-9]*-*{_SUFFIX}"))
        if drop_after is not None:
            self._remove([file for file in self.files if _epoch(file) > drop_after])
        closed = {_epoch(file) for file in self.files if _is_closed(file)}
        self._first_open = max(closed, default=-1) + 1
        # Left over if the process was killed while it closed their epoch.
        self._remove([f for f in self.files if _epoch(f) in closed and not _is_closed(f)])

    @property
    def n_closed(self) -> int:
        return sum(map(_is_closed, self.files))

    def add(self, epoch: int, flows: pl.DataFrame, totals: Totals) -> None:
        self._write(max(epoch, self._first_open), uuid.uuid4().hex, flows, totals)

    def close_before(self, epoch: int) -> list[pl.DataFrame]:
        """Close the earlier epochs, and give their flows. No flow is given twice."""
        self._remove([file for file in self.files if _epoch(file) < epoch - self._window])
        pieces = [file for file in self.files if self._first_open <= _epoch(file) < epoch]
        closed = []
        for ended in sorted(set(map(_epoch, pieces))):
            files = [file for file in pieces if _epoch(file) == ended]
            flows, totals = read_files(files)
            self._write(ended, _CLOSED, flows[0], totals)
            self._first_open = ended + 1
            self._remove(files)
            closed += flows
        return closed

    def _write(self, epoch: int, name: str, flows: pl.DataFrame, totals: Totals) -> None:
        path = self._folder / f"{epoch}-{name}{_SUFFIX}"
        with write_atomically(path) as temporary:
            flows.write_parquet(
                temporary, metadata={"totals": msgspec.json.encode(totals).decode()}
            )
        self.files.append(path)

    def _remove(self, files: list[Path]) -> None:
        gone = set(files)
        self.files = [file for file in self.files if file not in gone]
        for file in files:
            file.unlink(missing_ok=True)


def read_files(files: list[Path]) -> tuple[list[pl.DataFrame], Totals]:
    """The flows as one frame, or none if there is no file."""
    notes = (pl.read_parquet_metadata(file)["totals"] for file in files)
    totals = sum((msgspec.json.decode(note, type=Totals) for note in notes), Totals())
    if not files:
        return [], totals
    # A node that is killed between storing lines and noting its position reads them again.
    return [pl.read_parquet(files, glob=False, hive_partitioning=False).unique()], totals


def _epoch(file: Path) -> int:
    return int(file.name.partition("-")[0])


def _is_closed(file: Path) -> bool:
    return file.name.endswith(_CLOSED + _SUFFIX)
