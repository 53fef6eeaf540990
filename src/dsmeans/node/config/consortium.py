"""The consortium's file: the terms that all sites share, and the roster of members."""

import fcntl
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import tomlkit
from tomlkit.items import Table

from dsmeans.clustering.categories import MAX_LEVELS, level_key
from dsmeans.clustering.columns import MAX_VALUE, Column, names_of
from dsmeans.clustering.from_cells import FitOptions
from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.node.config.address import Address
from dsmeans.node.config.identity import Certificate
from dsmeans.node.config.toml import read_toml, render_toml
from dsmeans.protocol.setup import Terms

MAX_NAME_BYTES = 64  # X.509's limit on a common name.
MAX_MEMBERS = 1_000
MAX_WINDOW = 10_000

COMMENTS = {
    "columns": "The columns that every site's rows have.",
    "log": "Columns that are clustered on a logarithmic scale.",
    "log_units": "For each of those, the size below which its scale is nearly linear.",
    "entity": "With an entity column, min_rows counts its distinct values and not rows.",
    "time": "Each row counts in the epoch of its time in this column, and not of its arrival.",
    "time_format": "How those times are written.",
    "epoch_seconds": "Rows are summarized once per epoch.",
    "window": "The model describes this many of the latest epochs.",
    "min_rows": "No cell has fewer rows, and each has the noise that one less would add.",
    "protocol": '"sums" pools masked sums. Under "digest" and "paper" each site makes its cells.',
    "max_clusters": "From here on: as the options of `dsmeans fit`.",
    "criterion": "",
    "scale": "",
    "seed": "",
    "n_clusters": "",
    "levels": "The columns that are categories, with their levels. Any other value is a gap.",
}


class Charter(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The terms as the file states them. They must be equal at every site."""

    columns: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    log: tuple[str, ...] = ()
    log_units: tuple[Annotated[float, msgspec.Meta(ge=1 / MAX_VALUE, le=MAX_VALUE)], ...] = ()
    levels: dict[
        str, Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_LEVELS)]
    ] = {}
    entity: str | None = None
    time: str | None = None
    time_format: str | None = None
    epoch_seconds: Annotated[float, msgspec.Meta(ge=0.05, le=366 * 86_400)] = 10.0
    window: Annotated[int, msgspec.Meta(ge=1, le=MAX_WINDOW)] = 60
    min_rows: Annotated[int, msgspec.Meta(ge=1)] = 5
    protocol: Literal["sums", "digest", "paper"] = "digest"
    max_clusters: int = FitOptions.max_clusters
    criterion: Literal["valley", "bic", "aic"] = FitOptions.criterion
    scale: bool = FitOptions.scale
    seed: int = FitOptions.seed
    n_clusters: int | None = None

    def __post_init__(self) -> None:
        _require_distinct("column", [*self.columns, *filter(None, [self.entity, self.time])])
        if self.time is not None and self.protocol == "paper":
            raise InputError("the paper protocol takes rows as they come, so it has no time column")
        if self.time is None and self.time_format is not None:
            raise InputError("a time format needs a time column (--time)")
        if unknown := [name for name in self.log if name not in self.columns]:
            raise InputError(f"log names {unknown[0]!r}, which is not one of the columns")
        if len(self.log_units) not in (0, len(self.log)):
            raise InputError("log_units must have one number for each column in log")
        for name, levels in self.levels.items():
            if name not in self.columns or name in self.log:
                raise InputError(f"levels names {name!r}, which is in log or not in columns")
            _require_distinct("level", [*map(level_key, levels)])
        self.fit_options()

    @staticmethod
    def of(columns: Sequence[Column], **terms: Any) -> "Charter":
        """Units keep one digit, so that the file shows no row's value."""
        logged = [column for column in columns if column.log]
        levels: dict[str, tuple[str, ...]] = {}
        for column in columns:
            if column.level is not None:
                levels[column.name] = (*levels.get(column.name, ()), column.level)
        return Charter(
            columns=tuple(names_of(columns)),
            log=tuple(column.name for column in logged),
            log_units=tuple(float(f"{column.unit:.1g}") for column in logged),
            levels=levels,
            **terms,
        )

    def model_columns(self) -> tuple[Column, ...]:
        """One for each column of numbers, and one for each level of a category."""
        units = dict(zip(self.log, self.log_units, strict=False))
        return tuple(
            Column(name, name in self.log, units.get(name, 1.0), level)
            for name in self.columns
            for level in self.levels.get(name, [None])
        )

    def fit_options(self) -> FitOptions:
        return FitOptions(**{field.name: getattr(self, field.name) for field in fields(FitOptions)})

    def terms(self) -> Terms:
        columns = self.model_columns()
        by_entity = self.entity is not None
        return Terms(
            columns,
            self.epoch_seconds,
            self.window,
            self.min_rows,
            by_entity,
            self.fit_options(),
            by_time=self.time is not None,
        )

    def differences(self, other: "Charter", here: str, there: str) -> str:
        """Names each term that differs. `here` and `there` say whose the two sides are."""
        found = []
        for term in Charter.__struct_fields__:
            ours, theirs = getattr(self, term), getattr(other, term)
            if ours == theirs:
                continue
            if isinstance(ours, tuple):
                found.append(f"{term}: {_list_difference(ours, theirs, here, there)}")
            else:
                found.append(f"{term} is {ours!r} {here} and {theirs!r} {there}")
        return "; ".join(found)


class Member(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    address: str | None = None  # None: the site only dials out.
    certificate: str

    def __post_init__(self) -> None:
        check_entry(self.name, self.address)
        Certificate(self.certificate)


class Consortium(Charter, frozen=True, kw_only=True, forbid_unknown_fields=True):
    members: Annotated[tuple[Member, ...], msgspec.Meta(max_length=MAX_MEMBERS)] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_distinct("member", [member.name for member in self.members])
        if len({c.key.public_bytes_raw() for c in self.roster().values()}) < len(self.members):
            raise InputError("two members have the same key")

    @property
    def charter(self) -> Charter:
        return Charter(**{term: getattr(self, term) for term in Charter.__struct_fields__})

    def roster(self) -> dict[str, Certificate]:
        return {member.name: Certificate(member.certificate) for member in self.members}

    def addresses(self) -> dict[str, Address]:
        return {m.name: Address.parse(m.address) for m in self.members if m.address is not None}


def check_entry(name: str, address: str | None) -> None:
    if not (
        name.isprintable() and name.strip() == name and 0 < len(name.encode()) <= MAX_NAME_BYTES
    ):
        raise InputError(f"a site's name is 1 to {MAX_NAME_BYTES} bytes of text, unlike {name!r}")
    if address is not None:
        host, port = Address.parse(address)
        if host in ("0.0.0.0", "::") or port == 0:
            raise InputError(f"a site's address is where others can reach it, unlike {address}")


def read_consortium(path: Path) -> Consortium:
    if not path.exists():
        raise InputError(f"{path} does not exist; `dsmeans init` writes a consortium's file")
    return read_toml(path, Consortium)


def write_consortium(path: Path, charter: Charter) -> None:
    """Write a file with an empty roster."""
    values = msgspec.to_builtins(charter)
    try:
        msgspec.convert(values, Charter)  # Constructors do not check ranges.
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    title = "A dsmeans consortium. Every site holds the same copy, and nothing in it is secret."
    with write_atomically(path) as temporary:
        temporary.write_text(render_toml(title, values, COMMENTS), encoding="utf-8")


def put_member(path: Path, member: Member) -> None:
    """Add a member, or replace the one of that name. Comments in the file are kept."""
    path = path.resolve()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # Sites that share the file may join at the same time.
        document: Any = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
        entries = tomlkit.aot()
        for entry in document.pop("members", []):
            if entry["name"] != member.name:
                entries.append(entry if isinstance(entry, Table) else _entry(Member(**entry)))
        entries.append(_entry(member))
        document["members"] = entries
        with write_atomically(path) as temporary:
            temporary.write_text(document.as_string(), encoding="utf-8")
    finally:
        os.close(folder)


def render_member(member: Member) -> str:
    """A roster entry, ready to be appended to any copy of the consortium's file."""
    return "\n[[members]]\n" + _entry(member).as_string()


def _entry(member: Member) -> Table:
    entry = tomlkit.table().add("name", member.name)
    if member.address is not None:
        entry.add("address", member.address)
    return entry.add("certificate", tomlkit.string(member.certificate, multiline=True))


def _require_distinct(what: str, names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"the {what} {repeated[0]!r} is listed twice")


def _list_difference(ours: tuple[str, ...], theirs: tuple[str, ...], here: str, there: str) -> str:
    sides = ((set(ours) - set(theirs), here), (set(theirs) - set(ours), there))
    extra = [f"{', '.join(map(repr, sorted(names)))} only {side}" for names, side in sides if names]
    return ", ".join(extra) or "in another order"
