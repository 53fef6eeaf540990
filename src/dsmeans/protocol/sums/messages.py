"""What sites say to each other during a pool. Each note stands alone, so any may be lost."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

import msgspec

from dsmeans.protocol.release.lateness import LATE_STRATA
from dsmeans.protocol.setup import Signer, Terms
from dsmeans.protocol.sums.masks import noise_of_each
from dsmeans.protocol.sums.passes.centres import Centres
from dsmeans.protocol.sums.passes.count import RowCount
from dsmeans.protocol.sums.passes.question import Rules, most_cells
from dsmeans.protocol.sums.passes.survey import Magnitudes, Ranges
from dsmeans.protocol.wire.format import BadMessage, Count, Epoch, Fingerprint, Format
from dsmeans.protocol.wire.roster import indices, pack_members, unpack_members

# A question, its answer and the receipt take five turns at most, and a share two more.
MAX_TURNS = 8
TOKEN_BYTES = 8
# A salt only has to differ from the few with which earlier lives may have answered the same pass.
SALT_BYTES = 4

Question = RowCount | Magnitudes | Ranges | Centres
Token = Annotated[bytes, msgspec.Meta(max_length=TOKEN_BYTES)]
Floor = Annotated[int, msgspec.Meta(ge=1, le=2**62)]


class Key(msgspec.Struct, array_like=True, frozen=True, order=True, gc=False):
    """Names a pass, and orders all passes. A site only ever moves on to a higher one."""

    # Above that of any pool that its leader had heard of.
    term: Count
    # Decides between leaders that began at once: 0 for the first in the epoch's order, then less.
    priority: Annotated[int, msgspec.Meta(le=0, ge=-(2**62))]
    leader: Count
    # Random, and the same for all passes of a pool.
    token: Token
    number: Count


class Request(msgspec.Struct, array_like=True):
    """What the leader asks in a pass."""

    key: Key
    # The pass is about rows up to this epoch.
    epoch: Epoch
    # Each tallier, with the token of the life in which alone it may give its share.
    talliers: dict[str, Token]
    # The leader's newest digests, by epoch and site. They may hold rows that a site has not heard
    # of as released.
    basis: list[tuple[Epoch, str]]
    question: Question
    # Where rows have times: for each stratum, the one that its rows are summed in.
    spans: list[Annotated[int, msgspec.Meta(ge=0, lt=LATE_STRATA)]] = []


_REQUEST = Format("question", Request, version=1)
_SIGNED = Format("signed question", tuple[bytes, bytes], version=1)
# Keeps the signature of a question from passing as that of a digest.
_SIGNING_CONTEXT = b"question\0"


@dataclass(frozen=True, eq=False)
class Pass:
    request: Request
    # The signed encoding, which is relayed as it is.
    data: bytes
    # A hash of the terms and the request. Masks are made from it.
    name: bytes

    def is_signed(self, leader: str, signer: Signer | None) -> bool:
        body, signature = _SIGNED.decode(self.data)
        return signer is None or signer.verify(leader, _SIGNING_CONTEXT + body, signature)

    def rules(self, terms: Terms, floor: int) -> Rules:
        n_talliers = len(self.request.talliers)
        unknown_rows = n_talliers * noise_of_each(floor, n_talliers)
        return Rules(len(terms.columns), floor, terms.fit, unknown_rows, terms.by_entity)


def sign_request(request: Request, signer: Signer | None) -> bytes:
    body = _REQUEST.encode(request)
    return _SIGNED.encode((body, signer.sign(_SIGNING_CONTEXT + body) if signer else b""))


def read_pass(data: bytes, terms: Terms) -> Pass:
    body, _ = _SIGNED.decode(data)
    request = _REQUEST.decode(body)
    request.question.check(len(terms.columns), most_cells(terms.fit))
    if not request.talliers:
        raise BadMessage("a pass has no talliers")
    return Pass(request, data, hashlib.sha256(repr(terms).encode() + body).digest())


class Turnout(msgspec.Struct, array_like=True, frozen=True):
    """Who has added to a vector. Sets of members have a bit for each."""

    members: bytes
    # The salts of their masks, one after another, from the highest member down.
    salts: bytes
    # The highest floor among them, which sets the noise.
    floor: Floor

    @classmethod
    def of(cls, salts: Mapping[int, bytes], floor: int) -> Self:
        members = sum(1 << member for member in salts)
        return cls(pack_members(members), b"".join(map(salts.__getitem__, indices(members))), floor)

    def salt_of_each(self) -> dict[int, bytes]:
        members = enumerate(indices(unpack_members(self.members)))
        return {member: self.salts[SALT_BYTES * i : SALT_BYTES * (i + 1)] for i, member in members}


class Partial(msgspec.Struct, array_like=True, frozen=True):
    """The masked sums of some members."""

    turnout: Turnout
    # For each epoch, the members that had rows of it.
    covered: dict[Epoch, bytes]
    vector: bytes


class Note(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    turn: Annotated[int, msgspec.Meta(ge=0, lt=MAX_TURNS)]
    # The first two turns of a call to a random peer, by which the caller keeps time.
    is_probe: bool
    # Of the sender's roster and its keys. Only sites that agree on both pool their rows.
    roster: Fingerprint
    # New each time that the sender starts.
    life: Token
    # The highest term that it has heard of.
    term: Count
    # Of its standing, so that a note also does the job of a ping.
    standing: Fingerprint
    # An epoch for which rows are waiting somewhere.
    wanted: Epoch | None = None
    # The pass under way. All that follows is about it.
    key: Key | None = None
    has_request: bool = False
    needs_request: bool = False
    # Whether the sender gives its sums to the receiver.
    is_child: bool = False
    # The members in the receiver's sums that the sender holds.
    n_held: Count = 0
    request: bytes | None = None
    partial: Partial | None = None
    to_open: Turnout | None = None
    share: bytes | None = None
    # Whether the sender would pool its rows with the receiver's alone.
    is_stranded: bool = False


class PairQuestion(msgspec.Struct, tag=0, array_like=True):
    request: bytes
    floor: Floor


class PairAnswer(msgspec.Struct, tag=1, array_like=True):
    # Of the pass.
    name: bytes
    # The higher of the two sites'.
    floor: Floor
    epochs: list[Epoch]
    salt: Token
    # The noisy sums, under the asker's mask.
    vector: bytes


# Their first bytes tell them from each other, and from the messages of agreement.
NOTE = Format("note", Note, version=2)
PAIR: Format[PairQuestion | PairAnswer] = Format(
    "message of a pair", PairQuestion | PairAnswer, version=3
)
