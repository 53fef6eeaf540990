"""Carrying a study's files through a folder that the sites share, or copy to each other."""

import time
from pathlib import Path

from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.protocol.wire.format import MAX_MESSAGE_BYTES
from dsmeans.study.sealing import MAGIC, NOT_A_STUDY_FILE
from dsmeans.study.site import StudySite

POLL_SECONDS = 0.5


class Exchange:
    """A file's name means nothing, so it may be renamed, copied twice or still be arriving."""

    needs_receipts = False

    def __init__(self, site: StudySite, path: Path):
        if path.exists() and not path.is_dir():
            raise InputError(f"--exchange takes a folder, and {path} is a file")
        path.mkdir(exist_ok=True)
        self._site, self._path = site, path
        self.troubles: dict[str, str] = {}
        # By name: the size and time at which a file was read, and its id if it was taken.
        self._read: dict[str, tuple[tuple[int, int], bytes | None]] = {}

    def trade(self) -> None:
        """Take the folder's new files, and put in those that it lacks."""
        found: dict[bytes, str] = {}
        # Hidden files are half-written, or belong to whatever copies the folder.
        paths = [path for path in self._path.iterdir() if not path.name.startswith(".")]
        for path in sorted(paths, key=lambda path: (len(path.name), path.name)):
            try:
                if path.is_file():
                    self._look_at(path, found)
            except FileNotFoundError:
                continue
        for id_, file in self._site.files.items():
            target = self._path / file.name
            if id_ not in found and (file.author == self._site.name or not target.exists()):
                with write_atomically(target) as scratch:
                    scratch.write_bytes(file.data)

    def pause(self) -> None:
        time.sleep(POLL_SECONDS)

    def close(self) -> None:
        """Nothing is open."""

    def _look_at(self, path: Path, found: dict[bytes, str]) -> None:
        status = path.stat()
        state = status.st_size, status.st_ctime_ns
        earlier_state, id_ = self._read.get(path.name, (None, None))
        if state != earlier_state:
            id_ = self._take(path, status.st_size)
            self._read[path.name] = state, id_
            if id_ in found:
                self._site.ignore(str(path), "it is a copy of another file here")
        if id_:
            found.setdefault(id_, path.name)

    def _take(self, path: Path, size: int) -> bytes | None:
        try:
            with path.open("rb") as file:
                data = file.read(len(MAGIC))
                is_plausible = MAGIC.startswith(data) and size <= MAX_MESSAGE_BYTES
                data += file.read(MAX_MESSAGE_BYTES) if is_plausible else b""
        except PermissionError:
            self._site.ignore(str(path), "this user may not read it")
            return None
        if not is_plausible:
            self._site.ignore(str(path), NOT_A_STUDY_FILE)
            return None
        return self._site.take(data, str(path))
