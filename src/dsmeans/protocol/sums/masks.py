"""Adding up vectors that no one may read on the way.

A site and each tallier of a pass make the same mask from the secret that they share. The site adds
these masks to its sums. Masked vectors add up in any order. Each tallier then gives a *share*: its
masks for the sites that took part, less some noise. The total less all shares is the noisy sums.

No mask may hide two vectors, and no tallier may give two shares of one pass: their differences
would be bare. The callers see to both.
"""

from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np

from dsmeans.protocol.keys import Entropy, Keyring
from dsmeans.protocol.release.noise import draw_noise
from dsmeans.protocol.wire.format import BadMessage

# A sum has 40 bits, 5 of them after the point: room for 1.9 billion rows in a cell.
_WORD_BYTES, _ONE = 5, 32
_SPARE_BITS = 64 - 8 * _WORD_BYTES


def masked(
    sums: np.ndarray, keys: Keyring, site: str, talliers: Sequence[str], name: bytes, salt: bytes
) -> bytes:
    """A site's vector for the pass `name`. With a new salt, it may answer that pass again."""
    total = _fixed(sums)
    for tallier in talliers:
        total += _mask(keys, tallier, (name, site, tallier, salt), len(total))
    return _pack(total)


def add(vectors: Iterable[bytes]) -> bytes:
    return _pack(np.add.reduce([_unpack(vector) for vector in vectors]))


def less(vector: bytes, share: bytes) -> bytes:
    return _pack(_unpack(vector) - _unpack(share))


def share(
    noise: np.ndarray,
    unknown_rows: float,
    entropy: Entropy,
    keys: Keyring,
    tallier: str,
    salts: Mapping[str, bytes],
    name: bytes,
) -> bytes:
    """A tallier's share, for the sites that `salts` names. It adds `unknown_rows` of `noise`."""
    total = _fixed(-draw_noise(noise, unknown_rows, entropy))
    for site, salt in salts.items():
        total += _mask(keys, site, (name, site, tallier, salt), len(total))
    return _pack(total)


def opened(total: bytes, shares: Iterable[bytes]) -> np.ndarray | None:
    """The noisy sums, or None if the masks do not cancel."""
    words = _unpack(total) - _unpack(add(shares))
    sums = (words << _SPARE_BITS).view(np.int64) >> _SPARE_BITS
    return None if sums[-1] else sums[:-1] / _ONE


def noise_of_each(floor: int, n_talliers: int) -> float:
    """The noise that each tallier adds, in rows. Without any one's, there is still enough."""
    return (floor - 1) / max(n_talliers - 1, 1)


def check_length(vector: bytes, n_sums: int) -> None:
    if len(vector) != _WORD_BYTES * (n_sums + 1):
        raise BadMessage(f"a vector of {len(vector):,} bytes does not hold {n_sums:,} sums")


def _fixed(sums: np.ndarray) -> np.ndarray:
    """A last word of 0 will show whether the masks came off."""
    return np.append(np.rint(_ONE * sums).astype(np.int64), 0).view(np.uint64)


def _mask(keys: Keyring, peer: str, context: tuple[bytes | str, ...], n_words: int) -> np.ndarray:
    return np.frombuffer(keys.stream(peer, msgspec.msgpack.encode(context), 8 * n_words), "<u8")


def _pack(words: np.ndarray) -> bytes:
    return words.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :_WORD_BYTES].tobytes()


def _unpack(data: bytes) -> np.ndarray:
    words = np.zeros((len(data) // _WORD_BYTES, 8), np.uint8)
    words[:, :_WORD_BYTES] = np.frombuffer(data, np.uint8).reshape(-1, _WORD_BYTES)
    return words.view("<u8").ravel()
