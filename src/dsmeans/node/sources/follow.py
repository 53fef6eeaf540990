"""Rows from a file that grows, and is rotated or truncated."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from dsmeans.errors import InputError
from dsmeans.node.sources.lines import BLOCK_BYTES, HEAD_BYTES, LineParser, cut_lines, ends_mid_line
from dsmeans.node.sources.rotation import (
    Log,
    Onward,
    Position,
    current_name,
    is_continued_by,
    locate,
    resume_after,
    rotated_since,
    successor,
)
from dsmeans.node.sources.source import AT_END, Rows, Step, Steps

KIND = "file "
# No log is rotated twice within this time.
UNWATCHED_SECONDS = 30.0

Move = Generator[Step | None, None, tuple[Log, Position]]
"""Yields steps, and returns the file and the place at which to go on."""


class FollowedFile:
    can_replay = True

    def __init__(self, path: Path, make_parser: Callable[[], LineParser]) -> None:
        self.name = f"{KIND}{path}"
        self._path = path
        self._make_parser = make_parser

    def former_name(self, positions: Mapping[str, bytes]) -> str | None:
        """The name among `positions` under which this file was read before it was moved."""
        offsets = {}
        for name, stored in positions.items() if self._path.is_file() else ():
            if name.startswith(KIND) and stored not in (b"", AT_END):
                position = msgspec.json.decode(stored, type=Position)
                with closing(Log(self._path)) as log:
                    if log.holds(position) and log.has_row_before(position.offset):
                        offsets[name] = position.offset
        return max(offsets, key=offsets.__getitem__, default=None)

    def steps(self, position: bytes | None) -> Steps:
        return _Follower(self._path, self._make_parser()).steps(position)


class _Follower:
    """One run through a log and its rotations, until an error ends it."""

    def __init__(self, path: Path, parser: LineParser) -> None:
        self._path, self._parser = path, parser
        self._is_holding = False  # While the parser holds lines back, the stored place stays.

    def steps(self, stored: bytes | None) -> Steps:
        if stored == AT_END and not self._path.exists():
            yield Step(position=b"")  # Whatever appears from now on is new.
            stored = None
        if not stored:
            log, position = yield from self._enter(Onward(self._path, []))
        elif stored == AT_END:
            log = _open(self._path)
            position = log.position(log.stat().st_size)
            yield self._step(position, f"passed over {position.offset:,} bytes")
        else:
            log, position = yield from self._find(msgspec.json.decode(stored, type=Position))
        while True:
            with closing(log):
                try:
                    log, position = yield from self._read(log, position)
                except _Unreadable as error:
                    log, position = yield from self._pass_over(log, str(error))

    def _read(self, log: Log, position: Position) -> Move:
        """Read one file for as long as it lasts."""
        with _parsing():
            self._resume(log, position)
        current_at = time.monotonic()
        while True:
            # Asked before the read, so that the writer's last lines cannot slip in between.
            onward = successor(self._path, log)
            if onward is None:
                current_at = time.monotonic()
            elif is_continued_by(log, onward.path):
                return _open(onward.path), position
            block = log.read(position.offset, BLOCK_BYTES)
            mid_line = position.offset > 0 and ends_mid_line(log.read(position.offset - 1, 1))
            cut = cut_lines(block, mid_line=mid_line, final=onward is not None)
            after = log.position(position.offset + cut.used)
            if not log.holds(position):  # Checked after the read, for the same reason.
                return (yield from self._find(position))
            if onward is not None and not block:
                following = _open(onward.path)
                if successor(self._path, log) == onward:
                    return (yield from self._enter(onward, self._doubt(log, current_at), following))
                following.close()  # A rotation has just given its name to a later file.
                continue
            with _parsing():
                rows = self._parser.parse(cut.lines, time.time())
            position = replace(after, header=self._parser.header)
            self._is_holding = rows is None and (self._is_holding or bool(cut.lines))
            if rows is not None or cut.gap:
                yield self._step(position, cut.gap, rows)
            elif not cut.used:
                yield None

    def _doubt(self, log: Log, current_at: float) -> str | None:
        """A log that went elsewhere leaves no trace of the files that may have followed it."""
        away = time.monotonic() - current_at
        if away < UNWATCHED_SECONDS or current_name(self._path, log):
            return None
        return (
            f"the file left its folder while the node was {away:,.0f} s behind; any file that"
            " came and went in that time was not read"
        )

    def _resume(self, log: Log, position: Position) -> None:
        """Show the parser how the file begins, and the last header before the position."""
        head = cut_lines(log.read(0, min(position.offset, HEAD_BYTES))).lines
        self._parser.begin(head + (position.header or b"") if head else b"")
        offset = len(head)
        while position.header is None and offset < position.offset:
            cut = cut_lines(log.read(offset, min(position.offset - offset, BLOCK_BYTES)))
            self._parser.begin(head + self._parser.header + cut.lines)
            offset += cut.used or BLOCK_BYTES

    def _find(self, position: Position) -> Move:
        if not (log := locate(self._path, position)):
            gap = (
                "the file was truncated, replaced or compressed, and no plain copy lies beside it;"
                f" any lines after byte {position.offset:,} of the old one were not read"
            )
            return (yield from self._enter(resume_after(self._path, position), gap))
        # With no row to know it by, a file that was copied and truncated looks untouched.
        unsure = log.opened_as == self._path and not log.has_row_before(position.offset)
        if unsure and (later := rotated_since(self._path, position)):
            position = replace(position, modified_ns=log.stat().st_mtime_ns)
            names = ", ".join(name.name for name in later)
            yield self._step(position, f"{names} may hold lines that were not read")
        return log, position

    def _pass_over(self, log: Log, cause: str) -> Move:
        """A file that cannot be read is waited on for as long as it is the one being written."""
        name = current_name(self._path, log) or f"the former {self._path.name}"
        if (onward := successor(self._path, log)) is None:
            raise InputError(cause if name == self._path.name else f"{name}: {cause}")
        return (yield from self._enter(onward, f"passed over {name}: {cause}"))

    def _enter(self, onward: Onward, gap: str | None = None, log: Log | None = None) -> Move:
        """Begin a file. Its place is stored at once, so that it is missed if it goes unread."""
        log = log or _open(onward.path)
        gaps = [gap] if gap else []
        if onward.unreadable:
            gaps.append(
                f"passed over {', '.join(onward.unreadable)}, compressed or not readable;"
                " keep rotations plain for longer, as logrotate's delaycompress does"
            )
        yield self._step(position := log.position(0), "; ".join(gaps) or None)
        return log, position

    def _step(self, position: Position, gap: str | None, rows: Rows | None = None) -> Step:
        return Step(rows, None if self._is_holding else msgspec.json.encode(position), gap)


class _Unreadable(InputError):
    """The parser cannot go on in this file."""


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise _Unreadable(str(error)) from None


def _open(path: Path) -> Log:
    if not path.is_file():
        raise InputError("no such file yet" if not path.exists() else "not a regular file")
    return Log(path)
