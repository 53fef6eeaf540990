"""Kafka messages as lines, and which CSV header governs them."""

import re
from collections.abc import Sequence

from dsmeans.tables.limits import MAX_LINE_BYTES

# Schema Registry puts a zero and four bytes of schema id in front of a message.
_REGISTRY_BYTES = 5
UNREADABLE = "are Avro, Protobuf or over 4 MB a line; send CSV or JSON"


def lines_of(value: bytes) -> bytes | None:
    """The message as whole lines, with a JSON record on one. None if it is no text of rows."""
    if value.startswith(b"\0") and not is_json(value := value[_REGISTRY_BYTES:]):
        return None
    value = value.rstrip(b"\r\n")
    if b"\n" in value and is_json(value):
        first = value.lstrip().partition(b"\n")[0].rstrip()
        if first.count(b"{") != first.count(b"}") or not first.endswith((b"}", b"]")):
            value = b" ".join(value.splitlines())  # JSON has no line end within a string.
    if len(value) >= MAX_LINE_BYTES and max(map(len, value.splitlines())) >= MAX_LINE_BYTES:
        return None
    return value + b"\n"


def is_json(lines: bytes) -> bool:
    return re.match(rb'\s*(\{\s*["}]|\[\s*[-\d{])', lines) is not None


def opening_header(lines: bytes, columns: Sequence[str]) -> bytes:
    """The first line, if it is a CSV header that names all the columns."""
    first = lines[: lines.find(b"\n") + 1]
    names_all = set(words(" ".join(columns).encode())) <= set(words(first))
    return first if names_all and not is_json(first) else b""


def words(header: bytes) -> list[str]:
    """What tells two orders of columns apart, whatever their separators and letter case."""
    return re.findall(r"[^\W_]+", header.decode(errors="replace").casefold())
