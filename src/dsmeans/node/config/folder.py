"""A site's folder, and the settings in it that are the site's own business."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import msgspec

from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.node.config.address import Address
from dsmeans.node.config.private import read_secret
from dsmeans.node.config.toml import read_toml, render_toml

API_PORT = 7480
MIN_TOKEN_LENGTH = 16


class KafkaSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    servers: str
    topic: str
    # Passed to librdkafka as they are: TLS, SASL and tuning.
    options: dict[str, str | int | bool] = {}


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    consortium: str
    listen: str | None = None
    api: str = f"127.0.0.1:{API_PORT}"
    proxy: str | None = None
    min_rows: Annotated[int, msgspec.Meta(ge=1)] | None = None
    # Bounds the disk. The window is kept in any case.
    keep_epochs: Annotated[int, msgspec.Meta(ge=1)] = 200
    follow: tuple[str, ...] = ()
    kafka: KafkaSettings | None = None

    def __post_init__(self) -> None:
        Address.parse(self.api)
        if self.listen is not None:
            Address.parse(self.listen)
        if self.proxy is not None and not _is_http_url(self.proxy):
            raise InputError("the proxy must be written as http://HOST:PORT")


def _is_http_url(text: str) -> bool:
    return text.startswith("http://") and bool(urlsplit(text).hostname)


COMMENTS = {
    "name": "This site's name in the roster.",
    "consortium": "The consortium's file. Paths here are relative to this folder.",
    "listen": "Where to take peers' calls, if not at the roster's port on every interface.",
    "api": "The local API and the dashboard. Anywhere but on loopback it asks for a token.",
    "proxy": "The HTTP proxy through which to dial peers.",
    "min_rows": "This site's own floor, if it is higher than the consortium's.",
    "keep_epochs": "How many epochs the history of sizes and events keeps.",
    "follow": "Files of rows to follow.",
}


@dataclass(frozen=True)
class SiteFolder:
    path: Path

    @property
    def settings(self) -> Path:
        return self.path / "site.toml"

    @property
    def key(self) -> Path:
        return self.path / "key.pem"

    @property
    def certificate(self) -> Path:
        return self.path / "certificate.pem"

    @property
    def state(self) -> Path:
        return self.path / "state.sqlite"

    @property
    def alerts(self) -> Path:
        return self.path / "alerts.sqlite"

    @property
    def studies(self) -> Path:
        return self.path / "studies"

    @property
    def token(self) -> Path:
        return self.path / "api.token"

    @property
    def lock(self) -> Path:
        return self.path / "node.lock"

    @property
    def api_address(self) -> Path:
        return self.path / "api.address"

    def read_token(self) -> str | None:
        if not self.token.exists():
            return None
        token = read_secret(self.token).strip().decode("ascii", "replace")
        if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
            raise InputError(
                f"{self.token} must be one line of {MIN_TOKEN_LENGTH}+ ASCII characters"
            )
        return token

    def read_settings(self) -> Settings:
        if not self.settings.exists():
            raise InputError(f"{self.path} is not a site's folder; `dsmeans join` makes one")
        return read_toml(self.settings, Settings)

    def write_settings(self, settings: Settings) -> None:
        title = "One site's own settings. Restart the node after a change."
        with write_atomically(self.settings) as temporary:
            text = render_toml(title, msgspec.to_builtins(settings), COMMENTS)
            temporary.write_text(text, encoding="utf-8")
