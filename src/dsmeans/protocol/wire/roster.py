"""Sets of members, in a bit for each."""

from collections.abc import Iterator, Sequence

from dsmeans.protocol.wire.format import fingerprint


class Roster:
    """Members in sorted order. A set of them is an integer with one bit for each."""

    def __init__(self, names: tuple[str, ...]):
        self.names = names
        self.index = {name: i for i, name in enumerate(names)}
        self.everyone = (1 << len(names)) - 1
        self.fingerprint = fingerprint("\0".join(names).encode())

    def __len__(self) -> int:
        return len(self.names)

    def names_of(self, members: int) -> list[str]:
        return [self.names[i] for i in indices(members & self.everyone)][::-1]

    def translate(self, members: int, names: Sequence[str]) -> int:
        """A set of members of the roster `names`, as a set of this one."""
        if names is self.names:
            return members & self.everyone
        chosen = (names[i] for i in indices(members & (1 << len(names)) - 1))
        return sum({1 << self.index[name] for name in chosen if name in self.index})


def indices(members: int) -> Iterator[int]:
    """The highest first."""
    while members:
        top = members.bit_length() - 1
        members ^= 1 << top
        yield top


def pack_members(members: int) -> bytes:
    return members.to_bytes((members.bit_length() + 7) // 8, "little")


def unpack_members(data: bytes) -> int:
    return int.from_bytes(data, "little")
