"""What sites of the `paper` protocol say. The epoch names the instance that a message is for."""

import math
from typing import Annotated

import msgspec
import numpy as np

from dsmeans.protocol.paper.options import MAX_K
from dsmeans.protocol.wire.format import BadMessage, Count, Epoch, Format

# Far above any value that a row may have, and small enough to square.
_MAX_VALUE = 1e120

Amount = Annotated[float, msgspec.Meta(ge=-_MAX_VALUE, le=_MAX_VALUE)]
Ticket = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class _Message(msgspec.Struct, array_like=True):
    epoch: Epoch


class Standing(msgspec.Struct, array_like=True, frozen=True, order=True):
    """Names a set of starting centroids. Of two, the greater wins."""

    is_closed: bool
    n_centroids: Count
    ticket_sum: Count


class Query(_Message, tag=0):
    """Step 2: names the caller's starting centroids. A peer with the same ones reports."""

    standing: Standing
    is_answer: bool = False


class Ballot(_Message, tag=1):
    """Step 2: candidates for the starting centroids, in runs that share a ticket."""

    is_closed: bool
    tickets: list[Ticket]
    run_lengths: Annotated[list[Count], msgspec.Meta(max_length=MAX_K)]
    points: bytes
    is_answer: bool = False


class Report(_Message, tag=2):
    """Step 2: the mean and the number of a site's own rows at each centroid."""

    standing: Standing
    changed: bool
    counts: Annotated[list[Count], msgspec.Meta(max_length=MAX_K)]
    # Only for the centroids whose count is above 0.
    means: bytes


class Offer(_Message, tag=3):
    """Step 4: the first half of an exchange. Without a value it only asks for the receipt."""

    roster: Count
    joined: bytes
    value: Amount | None
    # What the caller believes that this peer has taken from it so far.
    given: Amount


class Receipt(_Message, tag=4):
    """Step 4: all that the sender has taken from the caller, over this many exchanges."""

    roster: Count
    joined: bytes
    exchanges: Count
    taken: Amount


class Verdict(_Message, tag=5):
    """Step 4: the number of clusters, averaged over so many sites."""

    n_sites: Count
    k: Annotated[int, msgspec.Meta(ge=1, le=MAX_K)]
    # These two are set only where all sites are to end on one clustering.
    ticket: Ticket = 0
    model: bytes = b""
    is_answer: bool = False


Message = Query | Ballot | Report | Offer | Receipt | Verdict
MESSAGE: Format[Message] = Format("message of the paper protocol", Message, version=1)


def write_points(points: np.ndarray) -> bytes:
    return points.astype("<f8", copy=False).tobytes()


def read_points(data: bytes, n_points: int, n_columns: int) -> np.ndarray:
    if len(data) != 8 * n_points * n_columns:
        raise BadMessage(f"{len(data):,} bytes are not {n_points} points of {n_columns} columns")
    values = np.frombuffer(data, "<f8")
    # One call finds NaN, infinity and huge values alike.
    if not math.sqrt(np.vdot(values, values)) <= _MAX_VALUE:
        raise BadMessage("a centroid is not finite, or too large")
    return values.reshape(n_points, n_columns)
