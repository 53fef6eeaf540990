"""What happens to clusters between one model and the next."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Event:
    """`id` was born or died, split off `others`, had `others` merged in, or was `others[0]`."""

    kind: Literal["born", "died", "split", "merged", "renamed"]
    id: int
    others: tuple[int, ...] = ()
