"""Files that only their owner may read."""

import os
from pathlib import Path

from dsmeans.errors import InputError


def write_secret(path: Path, secret: bytes) -> None:
    """Create a file that is private from its first byte. An existing one is never replaced."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(secret)
        file.flush()
        os.fsync(file.fileno())


def read_secret(path: Path) -> bytes:
    if path.stat().st_mode & 0o077:
        raise InputError(f"other users can read {path}; run `chmod 600` on it")
    return path.read_bytes()
