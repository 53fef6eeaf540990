"""The settings of a simulation. The defaults are Table 1 of the DS-Means paper."""

import math
from dataclasses import dataclass

from dsmeans.errors import InputError

# Every site holds a digest of every other, so memory grows with the square of this.
MAX_SITES = 5_000
# A table is split among fewer sites than the generator feeds, as most consortia are that small.
TABLE_SITES = 10
# And it is cut into fewer epochs if chunks would be smaller than this, as cells of five rows out
# of a few dozen are too coarse to show clusters that touch.
TABLE_CHUNK_ROWS = 500
# Each chunk costs a millisecond or so, however few rows it has.
MAX_CHUNKS = 1_000_000


@dataclass(frozen=True)
class Partition:
    """From epoch `start` until epoch `end`, the first `share` of the sites is cut off.

    Epoch e here is the time in which the sites gossip about chunk e, counted from 0.
    """

    start: float
    end: float
    share: float = 0.5


@dataclass(frozen=True)
class Settings:
    # The consortium
    sites: int = 100
    epochs: int = 10
    window: int | None = None  # None keeps all epochs
    min_rows: int = 5
    split: str = "even"  # "even", or "skewed" for about three groups at each site
    chunk_spread: float = 0.0  # chunk sizes are uniform within this share of their mean
    seed: int = 0

    # The generator, used when no rows are given
    groups: int = 20
    dimensions: int = 2
    rows_per_chunk: int = 100
    space: float = 100.0  # means are uniform in a cube of this side
    variance: float = 1.0
    drift: float = 0.0  # how far each mean moves in an epoch
    turnover: float = 0.0  # the chance, each epoch, that a group dies and another is born

    # The network
    epoch_rounds: int = 20  # rounds between chunks
    contacts: int = 3
    max_extra_rounds: int = (
        2_000  # the wait for agreement after the last epoch, in rounds of being up
    )
    fail: float = 0.0  # the chance, each round, that a site goes down
    recover: float = 0.1  # the chance, each round, that it comes back
    crash: float = 0.0  # the share of sites that stop for good, each at a random round
    late: float = 0.0  # the share of sites that join at a random later epoch
    loss: float = 0.0  # the chance that a message is lost
    duplicate: float = 0.0  # the chance that a message arrives twice
    delay: int = 0  # a message takes from 0 to this many rounds
    partitions: tuple[Partition, ...] = ()

    def __post_init__(self) -> None:
        for names, low, high in _RANGES:
            for name in names.split():
                value = getattr(self, name)
                if value is not None and not (low <= value <= high and value < math.inf):
                    span = f"at least {low}" if high == math.inf else f"from {low} to {high:,}"
                    raise InputError(f"{name} must be {span}, not {value}")
        if self.split not in ("even", "skewed"):
            raise InputError(f"split must be 'even' or 'skewed', not {self.split!r}")
        for cut in self.partitions:
            if not (0 <= cut.start < cut.end and 0 < cut.share < 1):
                raise InputError("a partition needs 0 <= start < end, and a share between 0 and 1")

    @property
    def extra_rounds(self) -> int:
        """So many rounds pass while a site runs `max_extra_rounds` of them."""
        return round(
            self.max_extra_rounds * (1 + (self.fail / self.recover if self.recover else 0))
        )

    def check_chunks(self, n_sites: int) -> None:
        if n_sites * self.epochs > MAX_CHUNKS:
            raise InputError(f"sites × epochs is {n_sites * self.epochs:,}, over {MAX_CHUNKS:,}")


_RANGES = (
    ("sites", 1, MAX_SITES),
    ("epochs window min_rows groups dimensions rows_per_chunk epoch_rounds contacts", 1, math.inf),
    ("seed space variance drift max_extra_rounds delay", 0, math.inf),
    ("chunk_spread turnover fail recover crash late loss duplicate", 0, 1),
)
