"""What a site keeps of its studies, under `studies/` in its folder.

NAME/record.json   the plan, and which table the site gave
NAME/made/         every file that it has made, stored before anyone else gets it
NAME/taken/        the other members' files
NAME/model.json    the frozen model, and beside it the cells that it was fitted to
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from dsmeans.errors import InputError
from dsmeans.files import write_atomically
from dsmeans.node.config.folder import SiteFolder
from dsmeans.study.messages import Plan, Result
from dsmeans.study.sealing import StudyFile

FIRST_NAME = "first"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Record(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    plan: Plan
    table: bytes
    source: str
    n_rows: int
    began: float


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @classmethod
    def named(cls, site: SiteFolder, name: str | None) -> Self:
        """Without a name, the study that the site took part in last."""
        if name is None:
            current = site.studies / ".current"
            name = current.read_text(encoding="ascii") if current.exists() else FIRST_NAME
        if not _NAME.fullmatch(name):
            raise InputError(f"a study's name is 1 to 64 letters, digits or _.-, unlike {name!r}")
        return cls(site.studies / name)

    @classmethod
    def all_of(cls, site: SiteFolder) -> Iterator[tuple[Self, Record]]:
        for path in sorted(site.studies.glob("*/")):
            if record := cls(path).record():
                yield cls(path), record

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def model(self) -> Path:
        return self.path / "model.json"

    def record(self) -> Record | None:
        path = self.path / "record.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Record) if path.exists() else None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is damaged ({error}); restore it from a backup") from None

    def begin(self, record: Record) -> None:
        _write(self.path / "record.json", msgspec.json.encode(record))

    def make_current(self) -> None:
        _write(self.path.with_name(".current"), self.name.encode())

    def files(self) -> list[Path]:
        return sorted(self.path.glob("*/[!.]*.dsmeans"))

    def keep(self, file: StudyFile, is_own: bool) -> None:
        _write(self.path / ("made" if is_own else "taken") / file.name, file.data)

    def account(self, record: Record) -> dict[str, Any]:
        """For the audit."""
        return {
            "name": self.name,
            "began": record.began,
            "done": self.model.exists(),
            "members": record.plan.members,
            "source": record.source,
            "rows": record.n_rows,
            "files": [path.name for path in self.files() if path.parent.name == "made"],
        }

    def result(self) -> Result | None:
        if not self.model.exists():
            return None
        return Result(self.model.read_bytes(), (self.path / "cells").read_bytes())

    def freeze(self, result: Result) -> None:
        _write(self.path / "cells", result.cells)
        _write(self.model, result.model)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as scratch:
        scratch.write_bytes(data)
