"""One node per folder. The system drops a lock when its process ends, however it ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dsmeans.errors import InputError
from dsmeans.node.config.address import Address
from dsmeans.node.config.folder import SiteFolder


@contextmanager
def lock_folder(folder: SiteFolder) -> Iterator[None]:
    with folder.lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another node or study is already running on {folder.path}") from None
        yield


@contextmanager
def announce_api(folder: SiteFolder, address: Address) -> Iterator[None]:
    """The address is good only while locked, so no token goes to a dead node's successor."""
    with folder.api_address.open("w") as file:
        print(address, file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def running_api(folder: SiteFolder) -> Address | None:
    with suppress(FileNotFoundError, NotADirectoryError), folder.api_address.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return Address.parse(file.read().strip())
    return None
