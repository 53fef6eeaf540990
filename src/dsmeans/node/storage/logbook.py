"""What a node remembers beside the protocol's own records."""

from pathlib import Path

import msgspec

from dsmeans.node.config.consortium import Charter
from dsmeans.node.storage.store import damaged
from dsmeans.node.view import Gap

MAX_GAPS = 100  # The latest are kept.


class Logbook(msgspec.Struct, kw_only=True):
    site: str
    charter: Charter
    skipped: int = 0
    too_old: int = 0
    from_future: int = 0
    # Counts from protocol state that was discarded. Its waiting rows expired with it.
    received_before: int = 0
    released_before: int = 0
    # In milliseconds: when the site last released, and when the discarded state last did.
    released_at: int = 0
    released_before_at: int = 0
    gaps: tuple[Gap, ...] = ()

    # Peers drop digests with the window but keep a stamp for good, so a site that comes back from
    # an old backup is found out however long it was away. A stamp is a time in milliseconds. It
    # is renewed before the first message that follows a release.
    stamp: int = 0
    stamp_is_stale: bool = False
    peer_stamps: dict[str, int] = {}

    def note_release(self, milliseconds: int) -> None:
        self.stamp_is_stale, self.released_at = True, milliseconds

    def add_gap(self, gap: Gap) -> None:
        self.gaps = (*self.gaps, gap)[-MAX_GAPS:]


def read_logbook(data: bytes, path: Path) -> Logbook:
    try:
        return msgspec.json.decode(data, type=Logbook)
    except msgspec.DecodeError as error:
        raise damaged(path, error) from None
