"""Protocols and ports, however a log spells them."""

import re
import socket

import polars as pl

from dsmeans.tables.infer.numbers import Marks, to_numbers

ICMP, TCP, UDP, OTHER = 1, 6, 17, 255
_NAMES = {ICMP: "icmp", TCP: "tcp", UDP: "udp", 47: "gre", 50: "esp", 132: "sctp"}
# ICMP has no ports. Its flows get this one if they are pings, and 0 otherwise.
PING = 8

_PROTOCOLS = {name: number for number, name in _NAMES.items()} | dict.fromkeys(
    ("icmp6", "icmpv6", "ipv6-icmp", "58"), ICMP
)
_FIRST_USER_PORT = 1024
# Systems draw a client's port from above this.
_FIRST_EPHEMERAL_PORT = 32_768


def protocol_name(protocol: int) -> str:
    return _NAMES.get(protocol, "ip")


def rank(port: str) -> pl.Expr:
    """The higher, the likelier it is that the port in this column is the client's."""
    limits = (_FIRST_USER_PORT, _FIRST_EPHEMERAL_PORT)
    return pl.sum_horizontal(pl.col(port) >= limit for limit in limits)


def parse_protocols(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    spellings = text.drop_nulls().unique()
    numbers = pl.Series(map(_protocol, spellings), dtype=pl.UInt8)
    return text.replace_strict(spellings, numbers, default=None)


def _protocol(spelling: str) -> int | None:
    """Tools know hundreds of protocols by name, such as "ipx/spx". Other text is a damaged cell."""
    word = spelling.strip().lower().removesuffix(".0")
    if not re.fullmatch(r"[\w+]+([-/. ][\w+]+)*", word, re.ASCII):
        return None
    number = int(word) if word.isdecimal() and len(word) <= 3 else OTHER
    return _PROTOCOLS.get(word, min(number, OTHER))


def parse_ports(cells: pl.Series) -> pl.Series:
    """Decimal, or as Argus also prints them, hexadecimal or by name; 0 where there is none."""
    text = cells.cast(pl.String)
    ports = text.cast(pl.UInt16, strict=False)
    spellings = text.filter(ports.is_null()).drop_nulls().unique()
    if len(spellings):
        words = spellings.str.strip_chars().str.to_lowercase()
        numbers = (
            words.str.extract("^0x(.+)$")
            .str.to_integer(base=16, strict=False)
            .fill_null(to_numbers(words, Marks(lenient=True)).cast(pl.Int64, strict=False))
            .fill_null(pl.Series([_service(word) for word in words], dtype=pl.Int64))
        )
        ports = text.replace_strict(spellings, numbers.cast(pl.UInt16, strict=False), default=ports)
    return ports.fill_null(0)


def _service(name: str) -> int | None:
    try:
        return socket.getservbyname(name)
    except (OSError, ValueError):
        return None
