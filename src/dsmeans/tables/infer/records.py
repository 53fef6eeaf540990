"""Lines of a table as cells of text, and which of them name its columns."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from dsmeans.tables import names
from dsmeans.tables.limits import MAX_LINE_BYTES
from dsmeans.tables.options import ReadOptions
from dsmeans.words import MISSING, looks_numeric

# Enough for the rows to outvote a title block.
LAYOUT_LINES = 100
# Zeek and W3C logs name their columns in a comment; `numpy.savetxt` does so without the word.
_COMMENTED_HEADER = re.compile(r"#\s*(fields:?(\s|$))?", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]
    was_comment: bool = False

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_comment(self) -> bool:
        first = self.cells[0] if self.cells else ""
        return first.startswith("#") and first.lower() not in MISSING


def split(text: str, separator: str) -> Iterator[Record]:
    """Split text by the lenient rules of Python's `csv`, trimming each cell."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield Record(line, reader.line_num, [cell.strip() for cell in cells])
        line = reader.line_num + 1


def first_records(text: str, separator: str, options: ReadOptions) -> list[Record]:
    if separator == " ":
        text = re.sub(r" +(?=\r?$)", "", text.replace("\t", " "), flags=re.MULTILINE)
    filled = (record for record in split(text, separator) if record.filled)
    return list(islice(filled, LAYOUT_LINES + (options.header_line or 0)))


def uncomment(record: Record) -> Record:
    if record.cells[0] in ("#types", "#separator"):
        return record._replace(cells=[])
    first = _COMMENTED_HEADER.sub("", record.cells[0], count=1)
    cells = [first, *record.cells[1:]] if first else record.cells[1:]
    return record._replace(cells=cells, was_comment=True)


def header_cells(line: str, separator: str, *, commented: bool) -> list[str]:
    """A line's cells as names. A comment has some only if the table's header is `commented`."""
    found = first_records(line + "\n", separator, ReadOptions())
    cells = written(found[0]) if found and (commented or not found[0].is_comment) else []
    while cells and not cells[-1]:
        cells.pop()
    return cells


def names_again(cells: Sequence[str], known: set[str], share: float = 0.5) -> bool:
    """Whether cells are a header with this share of the `known` keys, and not just a bad row."""
    keys = set(map(names.key, filter(None, cells)))
    if len(keys) < min(2, len(known)) or all(map(looks_numeric, keys & known)):
        return False
    if any(key in MISSING or looks_numeric(key) for key in keys - known):
        return False
    return len(keys & known) >= share * min(len(keys), len(known))


def above_next_header(found: list[Record], expected: Sequence[str]) -> list[Record]:
    """Rows under a later header say nothing of the first one."""
    start = next((i for i, record in enumerate(found) if has_numbers(record, 1)), len(found))
    above = [expected, *map(written, found[:start])]
    headers = [set(map(names.key, cells)) for cells in above if len(cells) > 1]
    for i, record in enumerate(found[start:], start):
        if has_numbers(record, 1) or (cells := written(record)) in above:
            continue
        if any(names_again(cells, known) for known in headers):
            return found[:i]
    return found


def has_numbers(record: Record, least: int) -> bool:
    numbers = filter(looks_numeric, () if record.is_comment else record.cells)
    return len(list(islice(numbers, least))) == least


def written(record: Record) -> list[str]:
    return (uncomment(record) if record.is_comment else record).cells
