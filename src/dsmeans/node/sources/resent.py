"""Knowing rows that are sent again where there is no position to resume from."""

import hashlib
import zlib
from typing import Self

import msgspec
import numpy as np

from dsmeans.node.sources.lines import BLOCK_BYTES

# A stream may well bring fewer rows than this twice, and mean it.
_LEAST_TABLE_ROWS = 20
# Enough of a table to tell whether its rows vary.
_SAMPLE_ROWS = 1_000
_ODD = np.uint64(0x9E3779B97F4A7C15)


def table_hashes(body: bytes, values: np.ndarray) -> tuple[str, ...]:
    """That of its bytes outlasts a change of columns, and that of its values a new format."""
    if len(values) < _LEAST_TABLE_ROWS:
        return ()
    of_bytes, rows = hashlib.sha256(body).hexdigest()[:32], _row_hashes(values)
    if len(np.unique(rows[:_SAMPLE_ROWS])) < _LEAST_TABLE_ROWS:
        return (of_bytes,)  # Other tables could have the same few values.
    return of_bytes, f"{rows.sum():016x}"


def _row_hashes(values: np.ndarray) -> np.ndarray:
    """Of the first six digits of each value, as programs round the last ones."""
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # -0 is 0.
    bits += 1 << 31
    bits >>= 32
    bits[np.isnan(values)] = 0
    hashes = bits @ np.cumprod(np.full(values.shape[1], _ODD))
    hashes = (hashes ^ hashes >> 32) * _ODD
    return hashes ^ hashes >> 32


class Taken(msgspec.Struct, array_like=True, frozen=True):
    """The bytes that were taken from one pipe, as checksums."""

    n_bytes: int = 0
    checksum: int = 0
    # Of the first 1, 2, 4… bytes, up to a block. By these, other input is soon seen to differ.
    starts: tuple[int, ...] = ()
    # The line that names the columns at the end of them.
    header: bytes = b""

    @property
    def n_telling_bytes(self) -> int:
        """Input that begins with so many of these bytes is the same input."""
        return min(self.n_bytes, BLOCK_BYTES)

    def extended(self, data: bytes, header: bytes) -> Self:
        starts, n_bytes = list(self.starts), self.n_bytes + len(data)
        while (end := 1 << len(starts)) <= min(n_bytes, BLOCK_BYTES):
            starts.append(zlib.crc32(data[: end - self.n_bytes], self.checksum))
        return type(self)(n_bytes, zlib.crc32(data, self.checksum), tuple(starts), header)

    def differs_from(self, start: bytes) -> bool:
        """Whether input that begins so is surely other input."""
        checksums = {1 << i: checksum for i, checksum in enumerate(self.starts)}
        checksums[self.n_bytes] = self.checksum
        return any(n <= len(start) and zlib.crc32(start[:n]) != c for n, c in checksums.items())
