"""What one request may hold, judged before any of it is parsed."""

from dsmeans.errors import InputError
from dsmeans.tables.formats import arrow_size
from dsmeans.tables.formats.detect import BINARY_STARTS, is_json_document
from dsmeans.tables.formats.streams import decompressor

# A request at all of these at once keeps a node under 1.5 GB.
MAX_BYTES = 256 << 20
MAX_ROWS = 2_000_000
MAX_CELLS = 32_000_000
# A document is held as Python objects, which take up to 25 times its size.
MAX_DOCUMENT_BYTES = 16 << 20
_DOCUMENT_GROWTH = 25
# A row's entity, label or place, beside its numbers.
_ROW_BYTES = 128


class TooLarge(InputError):
    def __init__(self, limit: str) -> None:
        super().__init__(f"a request may hold at most {limit}; send the rows in parts")


def memory_needed(body: bytes, n_columns: int, encoding: str) -> int:
    """Roughly the bytes that reading so many of its columns takes. Refuses one past a limit."""
    if decompressor(body):
        raise InputError("the rows are compressed; unpack them, or set Content-Encoding: gzip")
    if body.startswith((arrow_size.FILE_START, arrow_size.STREAM_START)):
        rows, cells, n_bytes = arrow_size.unpacked_size(body, MAX_BYTES)
        check_bytes(n_bytes)
    elif body.startswith(BINARY_STARTS):  # Their size is not known until they are unpacked.
        raise InputError("Parquet, NumPy and workbooks cannot be sent; send CSV, JSON or Arrow")
    elif is_json_document(body, encoding):
        if len(body) > MAX_DOCUMENT_BYTES:
            raise TooLarge(f"{MAX_DOCUMENT_BYTES >> 20} MB of JSON, unless it is JSON Lines")
        rows, cells, n_bytes = body.count(b",") // n_columns, 0, _DOCUMENT_GROWTH * len(body)
        return n_bytes + rows * (8 * n_columns + _ROW_BYTES)
    else:
        rows, cells, n_bytes = count_rows(body), 0, len(body)
    check_size(rows, max(cells, rows * n_columns))
    return n_bytes + rows * (8 * n_columns + _ROW_BYTES)


def count_rows(text: bytes) -> int:
    """The lines below a header, blank ones included."""
    returns = text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else 0
    return max(text.count(b"\n") + returns - 1, 0)


def check_bytes(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise TooLarge(f"{MAX_BYTES >> 20} MB once unpacked")


def check_size(n_rows: int, n_cells: int) -> None:
    if n_rows > MAX_ROWS:
        raise TooLarge(f"{MAX_ROWS:,} rows or lines")
    if n_cells > MAX_CELLS:
        raise TooLarge(f"{MAX_CELLS:,} cells, which is rows times columns")
