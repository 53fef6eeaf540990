"""What the files of a study say."""

import hashlib
from typing import Annotated, Self

import msgspec

from dsmeans.node.config.consortium import Charter, Consortium
from dsmeans.protocol.sums.passes.centres import Centres
from dsmeans.protocol.sums.passes.survey import Magnitudes, Ranges
from dsmeans.protocol.wire.format import Count, Format

# In the order of their names.
Sites = tuple[str, ...]
Question = Magnitudes | Ranges | Centres


class Plan(msgspec.Struct, frozen=True):
    """What makes two files belong to the same study."""

    name: str
    charter: Charter
    members: Sites
    # A hash of the members' keys, which a renewed certificate or a new address leaves as it is.
    keys: bytes

    @classmethod
    def of(cls, consortium: Consortium, name: str) -> Self:
        roster = dict(sorted(consortium.roster().items()))
        keys = b"".join(certificate.key.public_bytes_raw() for certificate in roster.values())
        return cls(name, consortium.charter, tuple(roster), hashlib.sha256(keys).digest())

    def difference(self, other: "Plan", here: str, there: str) -> str:
        if self.name != other.name:
            return f"the study is named {self.name!r} {here} and {other.name!r} {there}"
        if self.members != other.members:
            ours, theirs = ", ".join(self.members), ", ".join(other.members)
            return f"the members are {ours} {here} and {theirs} {there}"
        return self.charter.differences(other.charter, here, there) or "a member's key differs"


class Ask(msgspec.Struct, tag="question", frozen=True):
    """The question of a pass of `sums`. That of the first pass goes without saying."""

    contributors: Sites
    number: Count
    question: Question


class Answer(msgspec.Struct, tag="sums", frozen=True):
    """One site's masked sums, less its share. The answers of a pass add up to its noisy sums."""

    number: Count
    # Of the pass: a hash of the plan and the question.
    name: bytes
    vector: bytes
    floor: Annotated[int, msgspec.Meta(ge=1, le=2**62)]
    # Whether the site held all other answers, as at most one can have. It then opens the pass.
    is_last: bool


class Result(msgspec.Struct, tag="result", frozen=True):
    """How a study ends. Both fields are empty if there were too few rows for a cell."""

    model: bytes
    cells: bytes


class OwnCells(msgspec.Struct, tag="cells", frozen=True):
    """All that a site releases under `digest`. Empty if no group of its rows reaches the floor."""

    cells: bytes
    # The columns in which the site has no value at all. Its cells hold 0 there.
    lacking: tuple[Count, ...] = ()


class Without(msgspec.Struct, tag="without", frozen=True):
    """The author goes on without these members. That cannot be taken back."""

    absent: Sites


class Receipt(msgspec.Struct, tag="receipt", frozen=True):
    """The author has the result, so no one need stay on the network for it."""


Body = Ask | Answer | Result | OwnCells | Without | Receipt


class Message(msgspec.Struct, frozen=True):
    plan: Plan
    # The fingerprint of the author's table, which only the author can check.
    table: bytes
    body: Body

    @property
    def label(self) -> str:
        """For the name of its file."""
        kind = str(self.body.__struct_config__.tag)
        return f"{kind}-{self.body.number}" if isinstance(self.body, Ask | Answer) else kind


MESSAGE = Format("message of a study", Message, version=1)
