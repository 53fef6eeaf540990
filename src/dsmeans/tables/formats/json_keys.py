"""Finding the JSON lines that bring a new key, without parsing the others."""

import json
import re
from collections.abc import Iterable, Iterator

import polars as pl

_KEY = r'[{,]\s*("(?:[^"\\]|\\.)*"\s*:)'


def lines_with_new_keys(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Each sound line that has a key, at any depth, which no earlier one had."""
    seen: set[str] = set()
    for block in blocks:
        lines = pl.Series(block.decode(errors="replace").split("\n"))
        # Struck out as plain text: a pattern with thousands of choices is far too slow.
        rest = lines.str.replace_many(list(seen), [""]) if seen else lines
        for line in lines.filter(rest.str.contains(_KEY)):
            if _is_sound(line) and (new := set(re.findall(_KEY, line)) - seen):
                seen |= new
                yield line.encode()


def _is_sound(line: str) -> bool:
    try:
        json.loads(line, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True
