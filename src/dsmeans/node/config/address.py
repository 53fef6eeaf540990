"""A host and a port, as people write them."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from dsmeans.errors import InputError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            parts = urlsplit(f"//{text}")
            host, port = parts.hostname, parts.port
            text.rpartition(":")[0].encode("idna")  # As the resolver will.
        except ValueError:
            host = port = None
        if not host or port is None or parts.netloc != text or "@" in text or " " in text:
            raise InputError(f"{text!r} is not HOST:PORT, such as example.org:7460 or [::1]:7460")
        return cls(host, port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    """Whether `host` means this machine whatever DNS says, since DNS may be an attacker's."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
