"""Which format a file has, told by its content, and the source that reads it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.formats.columnar import ArraySource, FrameSource
from dsmeans.tables.formats.delimited import Delimited
from dsmeans.tables.formats.json_records import (
    JsonLines,
    after_comments,
    is_json_lines,
    opens_json,
    read_document,
)
from dsmeans.tables.formats.streams import DECOMPRESSION_ERRORS, Opener, decoding, decompressor
from dsmeans.tables.formats.text import TextSource, read_head
from dsmeans.tables.limits import MAX_NESTING, MAX_UNSTREAMED_BYTES, check_unstreamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Source

_PARQUET, _ARROW_FILE, _ARROW_STREAM, _NUMPY = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff", b"\x93NUMPY"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
BINARY_STARTS = (_PARQUET, _ARROW_FILE, _ARROW_STREAM, _NUMPY, *_WORKBOOKS)
# Enough to see how the first few lines of JSON end.
_START_BYTES = 1 << 18


def open_source(file: Path | bytes, options: ReadOptions, expected: Sequence[str] = ()) -> Source:
    """`expected` names columns that the caller knows of, which settles where the header is."""
    opener: Opener = partial(_open, file)
    start = _read(opener, _START_BYTES)
    if unpack := decompressor(start):
        opener = partial(unpack, file) if isinstance(file, Path) else lambda: unpack(_open(file))
        start = _read(opener, _START_BYTES)
        if start.startswith(BINARY_STARTS):
            return _open_binary(_read_whole(opener), start, options)
    if start.startswith(BINARY_STARTS):
        return _open_binary(file, start, options)
    return _open_text(opener, start, options, expected)


@contextmanager
def blaming(name: str | None) -> Iterator[None]:
    """Turn what the libraries raise on a bad file into one line that names the file."""
    prefix = f"{name}: " if name else ""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        *DECOMPRESSION_ERRORS,
    ) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{prefix}the data is damaged or cut short: {reason}") from None
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or error}") from None


def _open_binary(file: Path | bytes, start: bytes, options: ReadOptions) -> Source:
    if start.startswith(_PARQUET):
        return FrameSource(pl.scan_parquet(file, glob=False, hive_partitioning=False), options)
    if start.startswith(_ARROW_FILE) and isinstance(file, Path):
        return FrameSource(pl.scan_ipc(file, glob=False, hive_partitioning=False), options)
    if start.startswith(_ARROW_FILE):
        return FrameSource(pl.read_ipc(file), options)
    if start.startswith(_ARROW_STREAM):
        return FrameSource(pl.read_ipc_stream(_read_whole(file)), options)
    if start.startswith(_NUMPY):
        return ArraySource(file)
    from dsmeans.tables.formats.workbook import SheetSource  # Few runs need its library.

    return SheetSource(_read_whole(file), options)


def _open_text(
    opener: Opener, start: bytes, options: ReadOptions, expected: Sequence[str]
) -> Source:
    glimpse = start.decode(options.encoding, errors="replace").lstrip("\ufeff")
    if not glimpse.strip():
        return FrameSource(pl.DataFrame(), options)
    is_json = opens_json(records := after_comments(glimpse))
    with decoding(options.encoding):
        if 10 * glimpse.count("\0") > len(glimpse):
            raise UnicodeError
        if is_json and not is_json_lines(records):
            text = _read_whole(opener).decode(options.encoding).lstrip("\ufeff")
            return FrameSource(read_document(text, expected), options)
    head = read_head(opener, options)
    if is_json:
        parser = JsonLines(head, options, expected)
        if parser.sample.is_empty() and not expected:
            raise InputError(
                f"each line is empty, broken JSON, or nested deeper than {MAX_NESTING} levels"
            )
        return TextSource(opener, parser, options)
    return TextSource(opener, Delimited(head, options, expected=expected), options)


def _open(file: Path | bytes) -> IO[bytes]:
    return file.open("rb") if isinstance(file, Path) else io.BytesIO(file)


def _read(opener: Opener, size: int) -> bytes:
    with opener() as stream:
        return stream.read(size)


def _read_whole(file: Path | bytes | Opener) -> bytes:
    if isinstance(file, bytes):
        return file
    content = _read(
        partial(_open, file) if isinstance(file, Path) else file, MAX_UNSTREAMED_BYTES + 1
    )
    check_unstreamed(len(content))
    return content
