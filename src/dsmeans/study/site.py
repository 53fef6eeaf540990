"""One site in one study. It checks what comes in, and stores each file before it can leave."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from dsmeans.errors import InputError
from dsmeans.node.config.consortium import Consortium, read_consortium
from dsmeans.node.config.folder import Settings, SiteFolder
from dsmeans.node.config.identity import load_key
from dsmeans.node.config.joining import check_floor
from dsmeans.node.gossip.roster import Roster
from dsmeans.protocol.wire.format import BadMessage
from dsmeans.study.course import Course
from dsmeans.study.messages import Answer, Ask, Body, Message, Plan, Result
from dsmeans.study.own_table import OwnTable
from dsmeans.study.record import Record, StudyFolder
from dsmeans.study.sealing import Seal, StudyFile, file_id
from dsmeans.tables.batch import Batch

# Every site reads every other's files, and each file has a key for every member.
MAX_MEMBERS = 200

_NEW_STUDY = "begin a new study, with the same --name NAME at every site"


@dataclass(frozen=True)
class Membership:
    """What `dsmeans join` has left in a site's folder."""

    folder: SiteFolder
    settings: Settings
    consortium: Consortium
    roster: Roster
    seal: Seal

    @classmethod
    def of(cls, folder: SiteFolder) -> Self:
        settings = folder.read_settings()
        consortium = read_consortium(folder.path / settings.consortium)
        if consortium.protocol == "paper":
            raise InputError("a study uses the protocol sums or digest, and the terms say paper")
        check_floor(settings, consortium)
        roster = Roster.of(consortium, settings.name, needs_mask_keys=True)
        roster.check_own_entry(folder)
        if len(roster.certificates) > MAX_MEMBERS:
            raise InputError(f"a study may have at most {MAX_MEMBERS} members")
        seal = Seal(settings.name, load_key(folder.key), roster.certificates)
        return cls(folder, settings, consortium, roster, seal)

    def table(self, batches: Iterable[Batch]) -> OwnTable:
        floor = self.settings.min_rows or self.consortium.min_rows
        return OwnTable(batches, self.consortium.terms(), floor, self.seal)


class StudySite:
    """Making one changes nothing on disk."""

    def __init__(self, membership: Membership, name: str | None, table: OwnTable, source: str):
        self.roster, self.table, self._seal = membership.roster, table, membership.seal
        self.name, self._source = self.roster.site, source
        self.folder = StudyFolder.named(membership.folder, name)
        self.plan = Plan.of(membership.consortium, self.folder.name)
        self.course = Course(self.plan, table, self._seal)
        self.files: dict[bytes, StudyFile] = {}
        self.result = self.folder.result()
        # By reason, the places of the files that were not taken. Whoever reports them clears it.
        self.ignored: dict[str, list[str]] = {}
        self._fingerprint = table.fingerprint(self.plan.name)
        self._record = self.folder.record()
        self._is_current = False
        self.earlier_studies = [
            folder.name
            for folder, record in StudyFolder.all_of(membership.folder)
            if folder != self.folder and record.table == table.fingerprint(folder.name)
        ]
        self._resume()

    def take(self, data: bytes, place: str) -> bytes | None:
        """Take a file that was found at `place`. Gives its id, unless it had to be ignored."""
        if (id_ := file_id(data)) in self.files:
            return id_
        try:
            file = self._seal.open(data)
            if (plan := file.message.plan) != self.plan:
                difference = self.plan.difference(plan, "here", "there")
                raise BadMessage(f"it is of another study: {difference}")
            if expiry := self.roster.expiry(file.author, time.time()):
                raise BadMessage(expiry)
            self._hold(file)
        except BadMessage as reason:
            self.ignore(place, str(reason))
            return None
        self.folder.keep(file, file.author == self.name)
        return id_

    def ignore(self, place: str, reason: str) -> None:
        self.ignored.setdefault(reason, []).append(place)

    def leave_out(self, absent: set[str]) -> None:
        if self.result is None and (choice := self.course.leaving_out(absent)):
            self.write(choice)

    def advance(self) -> bool:
        """Write all that this site can. Returns whether there was anything."""
        n_files = len(self.files)
        while self.result is None and (body := self.course.next_body()):
            self.write(body)
        return len(self.files) > n_files

    def write(self, body: Body) -> None:
        self._begin()
        file = self.sealed(body)
        self.folder.keep(file, is_own=True)
        self._hold(file)

    def sealed(self, body: Body) -> StudyFile:
        return self._seal.close(Message(self.plan, self._fingerprint, body))

    def freeze(self, result: Result) -> None:
        self._begin()
        self.folder.freeze(result)
        self.result = result

    @property
    def own_files(self) -> list[StudyFile]:
        return [file for file in self.files.values() if file.author == self.name]

    def _begin(self) -> None:
        if self._record is None or self._record.plan != self.plan:
            self._record = Record(
                plan=self.plan,
                table=self._fingerprint,
                source=self._source,
                n_rows=self.table.n_rows,
                began=time.time(),
            )
            self.folder.begin(self._record)
        if not self._is_current:
            self.folder.make_current()
            self._is_current = True

    def _hold(self, file: StudyFile) -> None:
        # A site that has lost its record learns from its own files which table it gave.
        if file.author == self.name and file.message.table != self._fingerprint:
            raise self._changed_table(f"as {file.name} shows")
        self.course.take(file.author, file.message.body)
        self.files[file_id(file.data)] = file

    def _resume(self) -> None:
        stored = []
        for path in self.folder.files():
            try:
                stored.append(self._seal.open(path.read_bytes()))
            except BadMessage as reason:
                self.ignore(str(path), str(reason))
        if record := self._record:
            # Members may still join while this site has sent only what it would send to any.
            is_under_way = self.result or any(map(self._follows_others, stored))
            if record.plan.charter != self.plan.charter or (
                record.plan != self.plan and is_under_way
            ):
                difference = self.plan.difference(record.plan, "now", "when it began")
                raise InputError(
                    f"the consortium has changed during the study {self.plan.name!r} "
                    f"({difference}); put the file back as it was, or {_NEW_STUDY}"
                )
            if record.table != self._fingerprint:
                raise self._changed_table(f"{record.n_rows:,} rows of {record.source}")
        for file in stored:
            if file.message.plan == self.plan:
                self._hold(file)

    def _follows_others(self, file: StudyFile) -> bool:
        body = file.message.body
        return file.author == self.name and isinstance(body, Ask | Answer) and body.number > 1

    def _changed_table(self, detail: str) -> InputError:
        return InputError(
            f"the table has changed: the {self.table.n_rows:,} rows of {self._source} are not "
            f"those that this site gave to the study {self.plan.name!r} ({detail}); "
            f"go on with that table, or {_NEW_STUDY}"
        )
