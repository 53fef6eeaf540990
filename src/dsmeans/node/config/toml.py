"""Reading and writing the two TOML files that people edit."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import tomlkit

from dsmeans.errors import InputError

VERSION = 1

T = TypeVar("T")


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        version = document.pop("version", None)
        if version != VERSION:
            raise InputError(f"expected `version = {VERSION}`, found {version!r}")
        return msgspec.convert(document, shape)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}") from None


def render_toml(title: str, values: dict[str, Any], comments: dict[str, str]) -> str:
    """Each value that is set, under its comment if it has one."""
    document = tomlkit.document().add(tomlkit.comment(title)).add("version", VERSION)
    for key, comment in comments.items():
        if values.get(key) not in (None, (), [], {}):
            if comment:
                document.add(tomlkit.nl()).add(tomlkit.comment(comment))
            document.add(key, values[key])
    return document.as_string()
