"""What every source yields, and how it resumes."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

# In place of a stored position: pass over all that the source holds now.
AT_END = b"end"


@dataclass(frozen=True)
class Rows:
    values: np.ndarray  # (n, d), finite, in the user's units.
    entities: np.ndarray | None = None  # (n,)
    strata: np.ndarray | None = None  # (n,) small whole numbers
    skipped: int = 0  # Unusable lines among those that gave these rows.
    skipped_note: str = ""  # Which, and why.
    times: np.ndarray | None = None  # (n,) Unix seconds


@dataclass(frozen=True)
class Step:
    """A move through a source. Its parts are committed together or not at all."""

    rows: Rows | None = None
    position: bytes | None = None  # Where to resume so that no row is read twice.
    gap: str | None = None  # Why some of the source was passed over.


Steps = Generator[Step | None, None, None]


class Source(Protocol):
    name: str  # The key of its stored position.
    can_replay: bool  # Whether it can go back for rows that it has yielded.

    def steps(self, position: bytes | None) -> Steps:
        """Read on from `position`, or from the start. Yields None when there is nothing new.

        The caller asks for a step only once the last is durable, which is how overload and a
        full disk push back on the source.
        """
