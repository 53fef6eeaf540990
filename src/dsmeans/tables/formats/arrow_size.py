"""How much Arrow data holds once unpacked, and whether it is whole, from its metadata alone.

Polars unpacks first and has no limit, and a few kilobytes can hold gigabytes. The metadata are
FlatBuffers, laid out as in Message.fbs and File.fbs of the Arrow format.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from dsmeans.errors import InputError

FILE_START, STREAM_START = b"ARROW1", b"\xff\xff\xff\xff"

_DICTIONARY, _RECORDS = 2, 3
# What a batch and each of its columns take in memory, however few their rows.
_BATCH_BYTES, _COLUMN_BYTES = 2048, 256


class Size(NamedTuple):
    rows: int
    cells: int
    n_bytes: int


class _Table:
    """A FlatBuffers table. Its fields are numbered as the schema lists them."""

    def __init__(self, data: bytes, reference: int) -> None:
        self._data = data
        self._start = reference + _read(data, "<I", reference)
        self._fields = self._start - _read(data, "<i", self._start)

    def place(self, field: int) -> int | None:
        entry = 4 + 2 * field
        if entry >= _read(self._data, "<H", self._fields):
            return None
        offset = _read(self._data, "<H", self._fields + entry)
        return self._start + offset if offset else None

    def number(self, field: int, code: str = "<Q") -> int:
        return 0 if (place := self.place(field)) is None else _read(self._data, code, place)

    def table(self, field: int) -> "_Table":
        return _Table(self._data, self.place(field) or -1)

    def structs(self, field: int, code: str) -> list[tuple[int, ...]]:
        if (place := self.place(field)) is None:
            return []
        start = place + _read(self._data, "<I", place) + 4
        size = _read(self._data, "<I", start - 4) * struct.calcsize(code)
        return list(struct.iter_unpack(code, memoryview(self._data)[start : start + size]))


def unpacked_size(data: bytes, most_bytes: int) -> Size:
    """Counts no further than just past `most_bytes`."""
    rows = cells = n_bytes = 0
    try:
        for message, body in _file(data) if data.startswith(FILE_START) else _stream(data):
            n_bytes += _BATCH_BYTES
            if (kind := message.number(1, "<B")) in (_DICTIONARY, _RECORDS):
                batch = message.table(2).table(1) if kind == _DICTIONARY else message.table(2)
                columns = batch.structs(1, "<QQ")
                rows += batch.number(0) if kind == _RECORDS else 0
                cells += sum(length for length, _ in columns)
                n_bytes += _COLUMN_BYTES * len(columns) + _buffer_bytes(data, batch, body)
            if n_bytes > most_bytes:
                break
    except (struct.error, OverflowError):
        raise InputError("the Arrow data is damaged or cut short; write it again") from None
    return Size(rows, cells, n_bytes)


def _buffer_bytes(data: bytes, batch: _Table, body: int) -> int:
    """A compressed buffer begins with its unpacked size, or with -1 if it was left as it is."""
    buffers = batch.structs(2, "<QQ")
    if batch.place(3) is None:
        return sum(size for _, size in buffers)
    return sum(max(size, _read(data, "<q", body + offset)) for offset, size in buffers if size)


def _stream(data: bytes) -> Iterator[tuple[_Table, int]]:
    """Each message, and where its body begins."""
    start = 0
    while start != len(data) and (size := _read(data, "<I", start + 4)):
        yield (message := _Table(data, start + 8)), (body := start + 8 + size)
        start = body + message.number(3)
    if start == len(data):
        raise InputError(
            "the Arrow stream has no end marker, so it may be cut short; close its writer first"
        )
    if data[start + 8 :].strip(b"\0"):
        raise InputError("more data follows the end of the Arrow stream; write one stream")


def _file(data: bytes) -> Iterator[tuple[_Table, int]]:
    if not data.endswith(FILE_START):
        raise struct.error
    footer = _Table(data, len(data) - 10 - _read(data, "<I", len(data) - 10))
    for start, size, _ in (*footer.structs(2, "<QI4xQ"), *footer.structs(3, "<QI4xQ")):
        yield _Table(data, start + (8 if data.startswith(STREAM_START, start) else 4)), start + size


def _read(data: bytes, code: str, offset: int) -> int:
    if offset < 0:
        raise struct.error
    return struct.unpack_from(code, data, offset)[0]
