"""Finding a place in a log again, after the log was renamed, copied or truncated.

A neighbour is taken for a rotation of `rows.csv` only if its name is the log's whole name with a
number or a date put in. Where the number follows the name (`rows.csv.1`), that is enough. Before
the suffix (`rows-2.csv`) it may as well be another log, so this log must be seen to go there.
"""

import math
import os
import re
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from dsmeans.tables.formats.streams import DECOMPRESSION_ERRORS, decompressor

# Enough on each side to hold whole rows, since rotated logs share their header.
WITNESS_BYTES = 4096
_STAMP = r"[-._]\d[-._:T\d]*"
_PACKED = (".gz", ".zst", ".bz2", ".xz", ".lz4", ".zip", ".Z")
# A stamp with so many digits is a date. One with fewer counts rotations, and may grow longer.
_DATE_DIGITS = 6
# Short numbers shift, so that the oldest has the highest. Longer ones, such as years, rise.
_RISING_DIGITS = 3


class Position(msgspec.Struct, frozen=True):
    """A place in a file that is known by its content, since names and inodes are both reused."""

    inode: int
    offset: int
    witness: int  # Checksum of the file's first bytes and of those just before `offset`.
    modified_ns: int | None = None  # Rotations that were written later have not been read.
    header: bytes | None = None  # The line that names the columns here. None: not known.


class Log:
    """An open file, which stays the same file whatever happens to its name."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self.inode = self.stat().st_ino
        self.opened_as = path

    def stat(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)

    def position(self, offset: int) -> Position:
        size = min(offset, WITNESS_BYTES)
        witness = zlib.crc32(self.read(0, size) + self.read(offset - size, size))
        return Position(self.inode, offset, witness, self.stat().st_mtime_ns)

    def holds(self, position: Position) -> bool:
        return self.position(position.offset).witness == position.witness

    def has_row_before(self, offset: int) -> bool:
        """If not, what lies before the offset is a header, which any number of files share."""
        lines = self.read(0, min(offset, WITNESS_BYTES)).splitlines()
        rows = [line for line in lines if line.strip() and not line.startswith(b"#")]
        return offset > WITNESS_BYTES or len(rows) > 1 or any(r.startswith(b"{") for r in rows)

    def close(self) -> None:
        self._file.close()


class Onward(NamedTuple):
    """The next file to read, and the rotations before it that cannot be read."""

    path: Path
    unreadable: list[str]


def locate(path: Path, position: Position) -> Log | None:
    """The file that holds `position`: the log itself, or what it was rotated into."""
    files = _neighbours(path)
    for name in sorted(
        files, key=lambda name: (files[name].st_ino != position.inode, name != path)
    ):
        same_inode, numbered = files[name].st_ino == position.inode, _series(path, name)
        if name == path or same_inode or numbered:
            with suppress(FileNotFoundError, PermissionError):
                log = Log(name)
                by_name = (
                    (numbered or name == path) if same_inode else (name == path and position.offset)
                )
                if log.holds(position) and (by_name or log.has_row_before(position.offset)):
                    return log
                log.close()
    return None


def successor(path: Path, log: Log) -> Onward | None:
    """Where the writer went after `log`, if it has moved on."""
    with suppress(FileNotFoundError):
        if path.stat().st_ino == log.inode:
            return None
    files, stat = _neighbours(path), log.stat()
    name = next((name for name in files if files[name].st_ino == log.inode), None)
    if name is not None and not _series(path, name):
        later = []  # Moved by hand, or about to be copied by logrotate's `renamecopy`.
    else:
        after = _age(name, stat.st_mtime_ns) if name else (stat.st_mtime_ns, math.inf)
        later = _rotations(path, files, after, _series(path, name or log.opened_as))
    start = log.read(0, WITNESS_BYTES)
    onward = _first_plain(path, [name for name in later if not _is_packed_copy(name, start)])
    # Until the new file has a byte, the writer may still be appending to the old one.
    return onward if onward.path in files and files[onward.path].st_size else None


def rotated_since(path: Path, position: Position) -> list[Path]:
    """The rotations that were written after a position was taken, oldest first."""
    if position.modified_ns is None:
        return []
    return _rotations(path, _neighbours(path), (position.modified_ns, math.inf), None)


def resume_after(path: Path, position: Position) -> Onward:
    """Where to go on when no file holds the position."""
    return _first_plain(path, rotated_since(path, position))


def is_continued_by(log: Log, path: Path) -> bool:
    """Whether a copy, perhaps with more lines, has replaced the log, as editors and rsync do it."""
    stat = log.stat()
    with closing(Log(path)) as other:
        return stat.st_nlink == 0 and other.holds(log.position(stat.st_size))


def current_name(path: Path, log: Log) -> str | None:
    """What the log is called now, if it is still beside `path`."""
    return next((n.name for n, stat in _neighbours(path).items() if stat.st_ino == log.inode), None)


def _neighbours(path: Path) -> dict[Path, os.stat_result]:
    """The log, and the files whose names begin like its own."""
    found = {}
    with suppress(FileNotFoundError):
        for name in path.parent.iterdir():
            with suppress(FileNotFoundError):
                if name.name.startswith(path.stem) and name.is_file():
                    found[name] = name.stat()
    return found


def _series(path: Path, name: Path) -> str | None:
    """What all of a log's rotations of this kind have in common, if the name may be one's."""
    for front, back in ((path.name, ""), (path.stem, path.suffix)):
        pattern = f"{re.escape(front)}({_STAMP})({re.escape(back)}|{re.escape(path.suffix)})"
        if found := re.fullmatch(pattern, name.stem if name.suffix in _PACKED else name.name):
            is_date = sum(map(str.isdigit, found[1])) >= _DATE_DIGITS
            shape = re.sub(r"\d+", "N" if is_date else "n", found[1])
            return f"{front}{shape}{found[2]}"
    return None


def _rotations(
    path: Path, files: dict[Path, os.stat_result], after: tuple[float, ...], seen: str | None
) -> list[Path]:
    """The later ones of the series that the log was `seen` in, or else of any that is sure."""
    ages, sure = {}, re.escape(path.name) + r"(\.|.N)"
    for name, stat in files.items():
        series = _series(path, name)
        if series and (series == seen if seen else re.match(sure, series)):
            ages[name] = _age(name, stat.st_mtime_ns)
    return sorted((name for name in ages if ages[name] > after), key=ages.__getitem__)


def _age(name: Path, modified_ns: int) -> tuple[float, ...]:
    """Sorts oldest first. File times are coarse, and among equals the names decide."""
    numbers = re.findall(r"\d+", name.stem if name.suffix in _PACKED else name.name)
    order = 1 if any(len(number) > _RISING_DIGITS for number in numbers) else -1
    return (modified_ns, *(order * int(number) for number in numbers))


def _first_plain(path: Path, rotations: list[Path]) -> Onward:
    unreadable = []
    for name in rotations:
        if name.suffix in _PACKED or not os.access(name, os.R_OK):
            unreadable.append(name.name)
        elif name.stat().st_size:
            return Onward(name, unreadable)
    return Onward(path, unreadable)


def _is_packed_copy(name: Path, start: bytes) -> bool:
    """Whether a compressed file is the log that begins with `start`, or holds nothing."""
    with suppress(OSError, *DECOMPRESSION_ERRORS), name.open("rb") as file:
        if unpack := decompressor(file.read(16)):
            with unpack(name) as unpacked:
                return unpacked.read(WITNESS_BYTES) in (start, b"")
    return False
