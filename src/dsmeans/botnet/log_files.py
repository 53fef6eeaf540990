"""Which of some files are flow logs, and what only the files as a whole can tell."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dsmeans.botnet.formats import ZEEK, Layout, recognize
from dsmeans.botnet.times import afternoons, bare_hours
from dsmeans.errors import InputError
from dsmeans.tables.formats.detect import blaming
from dsmeans.tables.formats.text import TextSource
from dsmeans.tables.source import Source
from dsmeans.tables.table import File

# What lies beside Zeek's conn.log and its rotations: dns.log, conn-summary.log, stderr.log.
_OTHER_LOG = re.compile(r"(?!conn(?![-_]?[a-z])).*\.(log|json)\b")


class LogFile(NamedTuple):
    file: File
    layout: Layout

    def open(self) -> Source:
        source = self.file.open()
        # Where Zeek's logs share a stream, the first connection may come late.
        if isinstance(source, TextSource) and self.layout.columns["source"] not in source.sample:
            with blaming(self.file.name):
                source.find_late_columns()
        return source


def find_logs(files: Sequence[File], fields: Mapping[str, str]) -> tuple[list[LogFile], list[File]]:
    """The flow logs that have rows, and Zeek's other logs. Any other file is an error."""
    logs, faults = [], {}
    for file in files:
        try:
            if (source := file.open()).sample.height:
                with blaming(file.name):
                    logs.append(LogFile(file, recognize(source, fields)))
        except InputError as fault:
            faults[file] = fault
    from_zeek = any(log.layout.format.name == ZEEK.name for log in logs)
    for file, error in faults.items():
        if not (from_zeek and _OTHER_LOG.match(file.path.name)):
            raise error
    return logs, list(faults)


def find_afternoons(logs: Sequence[LogFile]) -> list[int]:
    """Only all the hours of a day show where noon is, so logs without AM or PM are read twice."""
    hours: set[int] = set()
    for file, (found, columns) in logs:
        if found.day_first:
            source, start = file.open(), columns["start"]
            if bare_hours(source.sample[start]).count():
                with blaming(file.name):
                    for part in source.parts([], [start]):
                        hours.update(bare_hours(part.raw[start]).drop_nulls().unique())
    return afternoons(hours)
