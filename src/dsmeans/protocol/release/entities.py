"""Telling entities apart by their names, which never leave the site."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from dsmeans.words import MISSING

# The hash of a placeholder such as `NA`. Its rows may be anyone's, so they count for no one.
NOBODY = 0
_NUMBER = re.compile(r"\+?0*(\d+?)(\.0*)?")


def hash_entities(names: Sequence[str] | np.ndarray) -> np.ndarray:
    """64 bits for each name. A collision can only count too few entities, which is safe."""
    texts = [str(name) for name in (names.tolist() if isinstance(names, np.ndarray) else names)]
    hashes = {text: _hash(text) for text in set(texts)}
    return np.frombuffer(b"".join(map(hashes.__getitem__, texts)), "<i8")


def _hash(name: str) -> bytes:
    """The same for the ways in which one name gets written: `Ann` and ` ANN`, `017` and `17.0`."""
    name = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    if name in MISSING:
        return NOBODY.to_bytes(8)
    if number := _NUMBER.fullmatch(name):
        name = number[1]
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
