"""Which format a file has, told by its content, and the source that reads it."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from dsmeans.errors import InputError
from dsmeans.tables.formats import arrow_size
from dsmeans.tables.formats.columnar import ArraySource, FrameSource, scan_file
from dsmeans.tables.formats.delimited import Delimited
from dsmeans.tables.formats.json_records import (
    JsonDocument,
    JsonLines,
    after_comments,
    is_json_lines,
    opens_json,
)
from dsmeans.tables.formats.streams import (
    DECOMPRESSION_ERRORS,
    Opener,
    blocks,
    decoding,
    decompressor,
)
from dsmeans.tables.formats.text import TextSource, read_head
from dsmeans.tables.limits import MAX_LINE_BYTES, MAX_UNSTREAMED_BYTES, check_unstreamed
from dsmeans.tables.options import ReadOptions
from dsmeans.tables.source import Source

_PARQUET, _NUMPY = b"PAR1", b"\x93NUMPY"
_ARROW_FILE, _ARROW_STREAM = arrow_size.FILE_START, arrow_size.STREAM_START
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
BINARY_STARTS = (_PARQUET, _ARROW_FILE, _ARROW_STREAM, _NUMPY, *_WORKBOOKS)
# Enough to see how the first few lines of JSON end.
_START_BYTES = 1 << 18
_LONG_START_BYTES = MAX_LINE_BYTES + _START_BYTES
# Formats that would be misread as text, by how their files begin.
_OTHER_FORMATS = {
    "Weka's ARFF": re.compile(rb"(?i)(\xef\xbb\xbf)?(\s*+%[^\n]*+)*+\s*+@relation\s"),
    "ORC": re.compile(rb"ORC[\x00-\x08\x0b\x0e-\x1f\x80-\xff]|ORC\n[\x00-\x08]"),
    "Avro": re.compile(rb"Obj\x01"),
    "SQLite": re.compile(rb"SQLite format 3\x00"),
    "HDF5": re.compile(rb"\x89HDF"),
}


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
    for name, begins in _OTHER_FORMATS.items():
        if begins.match(start):
            raise InputError(f"{name} is not a format that is read; export it as CSV or Parquet")
    return _open_text(opener, start, options, expected)


def is_packed_table(file: Path) -> bool:
    """Whether a file is Parquet, Arrow, NumPy or compressed, whole or not."""
    start = _read(partial(_open, file), _START_BYTES)
    return start.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM, _NUMPY)) or bool(
        decompressor(start)
    )


def is_json_document(text: bytes, encoding: str) -> bool:
    """Whether the text is one JSON value, which must be read whole."""
    records = after_comments(_glimpse(text, encoding))
    return opens_json(records) and not is_json_lines(records)


@contextmanager
def blaming(name: str | None) -> Iterator[None]:
    """Turn what the libraries raise on a bad file into one line that names the file."""
    prefix = f"{name}: " if name else ""
    try:
        yield
    except InputError as error:
        error.args = (f"{prefix}{error}",)
        raise
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        *DECOMPRESSION_ERRORS,
    ) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{prefix}the data is damaged or cut short ({reason}); write it again"
        ) from None
    except OSError as error:
        raise InputError(f"{prefix}{error.strerror or error}") from None


def _open_binary(file: Path | bytes, start: bytes, options: ReadOptions) -> Source:
    if start.startswith(_PARQUET):
        return scan_file(pl.scan_parquet, file, options)
    if start.startswith(_ARROW_FILE) and isinstance(file, Path):
        return scan_file(pl.scan_ipc, file, options)
    if start.startswith((_ARROW_FILE, _ARROW_STREAM)):
        data = _read_whole(file)
        size = arrow_size.unpacked_size(data, MAX_UNSTREAMED_BYTES)
        check_unstreamed(max(size.n_bytes, size.cells))
        read = pl.read_ipc if start.startswith(_ARROW_FILE) else pl.read_ipc_stream
        return FrameSource(read(data), options)
    if start.startswith(_NUMPY):
        return ArraySource(file)
    from dsmeans.tables.formats.workbook import SheetSource  # Few runs need its library.

    return SheetSource(_read_whole(file), options)


def _open_text(
    opener: Opener, start: bytes, options: ReadOptions, expected: Sequence[str]
) -> Source:
    start = start if b"\n" in start else _read(opener, _LONG_START_BYTES)
    glimpse = _glimpse(start, options.encoding)
    if not glimpse.strip():
        if not all(
            map(bytes.isspace, filter(None, blocks(opener, options.encoding, _START_BYTES)))
        ):
            raise InputError("the rows lie below a great many blank lines; remove those")
        return FrameSource(pl.DataFrame(), options)
    with decoding(options.encoding):
        if 10 * glimpse.count("\0") > len(glimpse):
            raise UnicodeError
        if is_json_document(start, options.encoding):
            text = _read_whole(opener).decode(options.encoding).lstrip("\ufeff")
            return JsonDocument(text.encode(), options, expected)
    head = read_head(opener, options)
    if opens_json(after_comments(glimpse)):
        parser = JsonLines(head, options, expected)
        if parser.sample.is_empty() and not expected:
            raise InputError("each line is empty or broken JSON")
        return TextSource(opener, parser, options)
    return TextSource(opener, Delimited(head, options, expected=expected), options)


def _glimpse(text: bytes, encoding: str) -> str:
    size = _START_BYTES if b"\n" in text[:_START_BYTES] else _LONG_START_BYTES
    return text[:size].decode(encoding, errors="replace").lstrip("\ufeff")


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
