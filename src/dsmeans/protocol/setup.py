"""What a site is told when it starts."""

import math
import os
from dataclasses import dataclass, field
from typing import Protocol

from dsmeans.clustering.columns import Column
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.errors import InputError
from dsmeans.protocol.keys import Entropy, Keyring
from dsmeans.protocol.wire.memo import Memo


@dataclass(frozen=True)
class Terms:
    """The settings that every site of a consortium must share."""

    columns: tuple[Column, ...]
    epoch_seconds: float
    # The model covers this many closed epochs.
    window: int
    # The floor: no cell has fewer rows, and each has the noise of one less. Higher hides more.
    min_rows: int = 5
    # Every row names its entity (host, patient), and the floor counts distinct entities.
    by_entity: bool = False
    fit: FitOptions = field(default_factory=FitOptions)
    # A finite run ends here: no later epoch closes, so the window rests while the sites agree.
    last_epoch: int | None = None
    # Every row has a time of its own, by which it leaves the window.
    by_time: bool = False

    def __post_init__(self) -> None:
        for name in ("epoch_seconds", "window", "min_rows"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above 0, not {getattr(self, name)}")

    def epoch_at(self, now: float) -> int:
        """The epoch that is open at Unix time `now`."""
        epoch = int(now // self.epoch_seconds)
        return epoch if self.last_epoch is None else min(epoch, self.last_epoch + 1)


@dataclass(frozen=True)
class Pace:
    """How eagerly one site gossips. Sites need not share it.

    Waits count the rounds that the site has run, so time spent down is not mistaken for quiet.
    """

    # Shorter agrees sooner, and sends more while idle.
    round_seconds: float = 1.0
    # Peers called in a round while there is news. More saves rounds, with falling returns.
    contacts: int = 3
    # Rounds without news before a refit that lacks some member. Fewer makes more interim models.
    quiet_rounds: int = 2
    # The longest that a site waits for others, in one step of a protocol.
    patience_rounds: int = 12


class Signer(Protocol):
    """Proves who made what other sites relay."""

    def sign(self, data: bytes) -> bytes: ...

    def verify(self, site: str, data: bytes, signature: bytes) -> bool: ...


@dataclass(frozen=True)
class Setup:
    """One site's own settings."""

    name: str
    terms: Terms
    # All members, this site among them, in any order.
    roster: tuple[str, ...]
    # The members that this site can call; None for all. Any member may call this site.
    peers: tuple[str, ...] | None = None
    pace: Pace = field(default_factory=Pace)
    # This site's own floor. It counts only where it is above that of the terms.
    min_rows: int = 1
    # Tells apart the lives of a site that lost its state. Stored records override it.
    incarnation: int = 0
    # Above 0, a new site's first rows do not wait for their epoch to end. They go out as of the
    # last epoch, once no late one has come for so long.
    backlog_seconds: float = 0.0
    # None trusts every relay, as a simulation can.
    signer: Signer | None = None
    # What `sums` makes its masks from.
    keys: Keyring | None = None
    # The source of noise and of the names of passes. Whoever could guess it could read rows.
    entropy: Entropy = os.urandom
    # Of the choices that need not be secret, such as whom to call.
    seed: int = 0
    memo: Memo = field(default_factory=Memo)

    @property
    def floor(self) -> int:
        return max(self.terms.min_rows, self.min_rows)
