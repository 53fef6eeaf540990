"""Bytes to blocks of UTF-8 lines: decompression, decoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyzstd

from dsmeans.errors import InputError
from dsmeans.tables.limits import MAX_LINE_BYTES

Opener = Callable[[], IO[bytes]]
"""Opens the same bytes afresh each time."""

DECOMPRESSION_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, pyzstd.ZstdError)
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\x28\xb5\x2f\xfd": pyzstd.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


def decompressor(start: bytes) -> Callable[..., IO[bytes]] | None:
    """The `open` that unpacks a file with these first bytes, if it is compressed."""
    return next((opens for magic, opens in _DECOMPRESSORS.items() if re.match(magic, start)), None)


def blocks(opener: Opener, encoding: str, size: int) -> Generator[bytes]:
    """The text as UTF-8, in blocks of about `size` bytes that end in a newline."""
    with opener() as stream, decoding(encoding):
        rest = b""
        for data in _utf8_chunks(stream, encoding, size):
            # A return at the very end may be the first half of a Windows line end.
            end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
            if end:
                whole = not rest and end == len(data)
                yield tidy_lines(data if whole else rest + memoryview(data)[:end])
            rest = data[end:] if end else rest + data
            _check_lengths(rest)
        if rest:
            yield tidy_lines(rest)


@contextmanager
def decoding(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"the text is not {encoding}; name its encoding with --encoding, such as cp1252"
            " for Western Windows or utf-16 for Excel's Unicode text"
        ) from None


def tidy_lines(block: bytes) -> bytes:
    """Valid UTF-8 in which every line ends in \\n or \\r\\n, with no byte-order mark."""
    if not block.isascii():
        block = block.decode("utf-8-sig").encode()
    if not block.endswith(b"\n"):
        block += b"\n"
    if b"\r" in block:
        data = np.frombuffer(block, dtype=np.uint8)
        if (data[np.flatnonzero(data == ord("\r")) + 1] != ord("\n")).any():
            block = re.sub(rb"\r\r?\n|\r", b"\n", block)
    _check_lengths(block)
    return block


def _utf8_chunks(stream: IO[bytes], encoding: str, size: int) -> Iterator[bytes]:
    if codecs.lookup(encoding).name != "utf-8":
        text = io.TextIOWrapper(stream, encoding=encoding)
        return iter(lambda: text.read(size).encode(), b"")
    if isinstance(stream, io.BufferedReader):
        return iter(lambda: _read_to_line_end(stream, size), b"")
    return iter(lambda: stream.read(size), b"")


def _read_to_line_end(file: IO[bytes], size: int) -> bytes:
    """Looking ahead for the end of a line spares copying the block to join it to the next."""
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline(MAX_LINE_BYTES))
    file.seek(start)
    return file.read(size)


def _check_lengths(block: bytes) -> None:
    start = 0
    while len(block) - start > MAX_LINE_BYTES:
        start = block.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if not start:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
