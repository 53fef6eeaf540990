"""Joining a consortium: a folder with a key that never leaves it, and a roster entry."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.node.config.consortium import (
    Consortium,
    Member,
    check_entry,
    put_member,
    read_consortium,
)
from dsmeans.node.config.folder import API_PORT, Settings, SiteFolder
from dsmeans.node.config.identity import create_key, issue_certificate, load_key

# Access is withdrawn by editing the roster, so a short life would only cause outages.
CERTIFICATE_DAYS = 5 * 365


def join(
    path: Path,
    name: str,
    folder: SiteFolder,
    *,
    address: str | None = None,
    days: int = CERTIFICATE_DAYS,
    **own_settings: Any,
) -> Member:
    """Enter a site in the roster at `path`. Joining again renews its certificate, under one key."""
    consortium = read_consortium(path)
    check_entry(name, address)
    listed = next((member for member in consortium.members if member.name == name), None)
    _check_claim(consortium, name, folder)
    settings = _settings(path, name, folder, own_settings)
    check_floor(settings, consortium)

    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = load_key(folder.key) if folder.key.exists() else create_key(folder.key)
    certificate = issue_certificate(key, name, datetime.now(UTC) + timedelta(days=days))
    with write_atomically(folder.certificate) as temporary:
        temporary.write_text(certificate)
    if not folder.settings.exists():
        folder.write_settings(settings)
    member = Member(
        name=name, address=address or (listed.address if listed else None), certificate=certificate
    )
    put_member(path, member)
    return member


def check_floor(settings: Settings, consortium: Consortium) -> None:
    if settings.min_rows is not None and settings.min_rows < consortium.min_rows:
        raise InputError(
            f"a site may raise min_rows but not lower it: {settings.min_rows} is under "
            f"the consortium's {consortium.min_rows}"
        )


def _check_claim(consortium: Consortium, name: str, folder: SiteFolder) -> None:
    listed = consortium.roster().get(name)
    if listed and not (folder.key.exists() and load_key(folder.key).public_key() == listed.key):
        raise InputError(
            f"the roster already lists {name!r}, with a key that is not in {folder.path}; "
            "choose another name, or delete that entry if its key is lost"
        )


def _settings(path: Path, name: str, folder: SiteFolder, given: dict[str, Any]) -> Settings:
    given = {key: value for key, value in given.items() if value is not None}
    if not folder.settings.exists():
        relative = os.path.relpath(path.absolute(), folder.path.resolve())
        return Settings(name=name, consortium=relative, **{"api": _unused_api(folder), **given})
    settings = folder.read_settings()
    if settings.name != name:
        raise InputError(f"{folder.path} is the folder of the site {settings.name!r}")
    if replace(settings, **given) != settings:
        raise InputError(f"{folder.settings} exists already; change {', '.join(given)} there")
    return settings


def _unused_api(folder: SiteFolder) -> str:
    """Sites that are tried out side by side on one machine each get a port of their own."""
    taken = set()
    for neighbour in folder.path.absolute().parent.glob(f"*/{folder.settings.name}"):
        with suppress(InputError, OSError):
            taken.add(SiteFolder(neighbour.parent).read_settings().api)
    return next(api for port in count(API_PORT) if (api := f"127.0.0.1:{port}") not in taken)
