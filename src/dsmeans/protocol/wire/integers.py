"""A code for integers that takes few bits when neighbours are of a similar size.

It is Elias's gamma code, but gives each length as its change from the last. All those changes come
first, in unary; then each number's bits below its leading one. A digest of a hundred bytes is too
short for a general compressor to learn anything from.
"""

import numpy as np

from dsmeans.protocol.wire.format import BadMessage

_WORD = 64
_PLACES = np.arange(_WORD - 1, -1, -1)
_POWERS = np.uint64(1) << np.arange(_WORD, dtype=np.uint64)
# The longest change of length, folded, and the one that ends it.
_MAX_UNARY = 2 * _WORD + 1


def pack_integers(values: np.ndarray) -> bytes:
    folded = _fold(values.astype(np.int64))
    lengths = np.searchsorted(_POWERS, folded, side="right")
    ends = np.cumsum(_fold(np.diff(lengths, prepend=0)).astype(np.int64) + 1)
    unary = np.zeros(ends.max(initial=0), dtype=np.uint8)
    unary[ends - 1] = 1
    words = np.unpackbits(folded.astype(">u8").view(np.uint8)).reshape(-1, _WORD)
    return np.packbits(np.concatenate([unary, words[lengths[:, None] - 1 > _PLACES]])).tobytes()


def unpack_integers(data: bytes, n_values: int) -> np.ndarray:
    if len(data) > n_values * (_MAX_UNARY + _WORD) // 8 + 1:
        raise BadMessage(f"{len(data):,} bytes are too many for {n_values:,} integers")
    bits = np.unpackbits(np.frombuffer(data, np.uint8))
    ends = np.flatnonzero(bits)[:n_values] + 1
    lengths = np.cumsum(_unfold((np.diff(ends, prepend=0) - 1).astype(np.uint64)))
    if len(ends) < n_values or not ((lengths >= 0) & (lengths <= _WORD)).all():
        raise BadMessage("the lengths of packed integers are malformed")
    below_lead = lengths[:, None] - 1 > _PLACES
    rest = bits[ends.max(initial=0) :]
    n_bits = np.count_nonzero(below_lead)
    if not n_bits <= len(rest) < n_bits + 8:
        raise BadMessage("packed integers do not match their lengths")
    words = lengths[:, None] - 1 == _PLACES
    words[below_lead] = rest[:n_bits]
    return _unfold(np.packbits(words).view(">u8").astype(np.uint64))


def _fold(values: np.ndarray) -> np.ndarray:
    """0, -1, 1, -2... to 0, 1, 2, 3..."""
    return ((values << 1) ^ (values >> (_WORD - 1))).view(np.uint64)


def _unfold(folded: np.ndarray) -> np.ndarray:
    return (folded >> 1).view(np.int64) ^ -(folded & 1).view(np.int64)
