"""The audit's older entries, in compressed files that are written once and never changed."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import pyzstd

from dsmeans.files import write_atomically

Entry = tuple[int, bytes, int]
"""A row of the table `releases`: its id, its value and its checksum."""

SUFFIX = ".v1.msgpack.zst"


def write_archive(folder: Path, entries: Sequence[Entry]) -> None:
    """Returns once the file would outlive a power cut. Its name sorts after those before it."""
    folder.mkdir(mode=0o700, exist_ok=True)
    written = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    with write_atomically(folder / f"{written}-{entries[0][0]:012}{SUFFIX}") as scratch:
        scratch.write_bytes(pyzstd.compress(msgspec.msgpack.encode(entries)))
    for changed in (folder, folder.parent):
        descriptor = os.open(changed, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_archives(folder: Path) -> Iterator[Entry]:
    """Oldest first. One damaged file does not hide the others."""
    for path in sorted(folder.glob(f"[!.]*{SUFFIX}")):
        try:
            yield from msgspec.msgpack.decode(
                pyzstd.decompress(path.read_bytes()), type=list[Entry]
            )
        except (pyzstd.ZstdError, msgspec.DecodeError):
            warnings.warn(
                f"{path} is damaged, so its releases are left out; restore it from a backup",
                stacklevel=2,
            )
