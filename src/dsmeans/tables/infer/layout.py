"""A table's separator and header, worked out from its first lines.

`csv.Sniffer` does not serve here: a title, a decimal comma or aligned spaces each mislead it.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise

from dsmeans.errors import InputError
from dsmeans.tables import names
from dsmeans.tables.infer.records import (
    Record,
    above_next_header,
    first_records,
    has_numbers,
    uncomment,
    written,
)
from dsmeans.tables.limits import check_width
from dsmeans.tables.options import ReadOptions
from dsmeans.words import MISSING, looks_numeric

# In order of preference, where two fit a file equally well.
_SEPARATORS = ",\t;| "
# No row of measurements runs in even steps over this many columns by chance.
_LEAST_SCALE_STEPS = 8
_UNIT = re.compile(r"[(\[].*[)\]]")


@dataclass(frozen=True)
class Header:
    names: list[str]
    named: bool
    first_line: int
    """Where the rows begin."""
    commented: bool = False
    above_numbers: bool = True
    """Whether the rows hold numbers. Among words alone, a second header is harder to tell."""


def find_layout(text: str, options: ReadOptions, expected: Sequence[str]) -> tuple[str, Header]:
    """The separator and the header. A line that holds all the `expected` names settles both."""
    if wanted := set(map(names.key, expected)):
        for separator in options.separator or _SEPARATORS:
            for record in first_records(text, separator, options):
                cells = written(record)
                if len(cells) >= len(wanted) and wanted <= set(map(names.key, cells)):
                    check_width(len(cells))
                    first_line = record.last_line + 1
                    return separator, Header(
                        names.clean(cells), True, first_line, record.is_comment
                    )
                if len(cells) >= len(wanted) and has_numbers(record, min(2, len(cells))):
                    break  # A row, so a header further down is not the first.
    separator = _find_separator(text, options)
    return separator, find_header(first_records(text, separator, options), options, expected)


def _find_separator(text: str, options: ReadOptions) -> str:
    if options.separator is not None:
        return options.separator
    if declared := re.match(r'"?sep=([ -~\t])"?\r?\n', text):
        return declared[1]
    fits = {s: _fit(first_records(text, s, options)) for s in _SEPARATORS if s in text}
    best = max(fits, key=fits.__getitem__, default=",")
    return best if fits and fits[best][0] else ","


def _fit(found: list[Record]) -> tuple[bool, float]:
    """Whether a separator makes a table at all, and how clean that table is."""
    rows = [record.cells for record in found if not record.is_comment] or [[]]
    width, count = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0]
    if width < 2:
        return False, 0.0
    regular = [cells for cells in rows if len(cells) == width]
    numeric = [sum(map(looks_numeric, cells)) / width for cells in regular[:1] + regular[-10:]]
    has_header = numeric[0] == 0 and numeric[-1] > 0
    regularity = count / (len(rows) - len(rows) // 2)
    return True, 2 * regularity + has_header + sum(numeric[1:]) / len(numeric[1:])


def find_header(
    found: Sequence[Record], options: ReadOptions, expected: Sequence[str] = ()
) -> Header:
    """Find the header among a table's first records, of which none is blank."""
    found = [record for record in found if record.line not in options.skip_lines]
    if not found:
        raise InputError("there are no rows")
    check_width(max(len(record.cells) for record in found))
    if options.header_line:
        return _given_header(found, options.header_line)
    found = above_next_header(found, expected)
    body = _Body(found)
    start = _first_row(found, body)
    if options.header_line is None:
        if not body.numeric:
            return _header(next((r for r in found if not r.is_comment), found[0]), body)
        if not expected and _is_numbered_header(found[start:], body):
            return _header(found[start], body)
        if header := _pick_header(found[:start], body):
            return _header(header, body)
    # A first row of gaps is still a row; only a title or a comment is passed over.
    first = next((r for r in found[:start] if body.spans(r)), found[min(start, len(found) - 1)])
    return Header(names.unnamed(body.width), False, first.line)


class _Body:
    """The shape of the rows, judged by the later records, which are clear of any title."""

    def __init__(self, found: Sequence[Record]) -> None:
        rows = [record for record in found if not record.is_comment] or found
        rows = rows[len(rows) // 2 :]
        usual = Counter(len(record.cells) for record in rows).most_common(1)[0][0]
        self.rows = [record.cells for record in rows if len(record.cells) == usual]
        self.columns = [[cell for cell in cells if cell] for cells in zip(*self.rows, strict=True)]
        self.width = max(i + 1 for i, cells in enumerate(self.columns) if cells)
        self.numeric = [i for i, cells in enumerate(self.columns) if _mostly_numbers(cells)]

    def numeric_cells(self, record: Record) -> list[str]:
        return [record.cells[i] if i < len(record.cells) else "" for i in self.numeric]

    def spans(self, record: Record) -> bool:
        return not record.is_comment and record.filled > self.width / 2

    def holds(self, record: Record) -> bool:
        """Whether a record is a row of data, a bad cell or two notwithstanding."""
        cells = self.numeric_cells(record)
        numbers = sum(map(looks_numeric, cells))
        words = sum(cell.lower() not in MISSING for cell in cells) - numbers
        reaches = len(record.cells) >= self.width or self.spans(record)
        if numbers == words > 0:
            return reaches and looks_numeric(record.cells[0])
        return reaches and numbers > words and not record.is_comment


def _first_row(found: Sequence[Record], body: _Body) -> int:
    """Where the data starts. A line such as "Rows,30" above a full header is not data."""
    for position, record in enumerate(found):
        numeric = list(map(looks_numeric, body.numeric_cells(record)))
        if all(numeric):
            break
        if record.filled >= body.width and not any(numeric) and not record.is_comment:
            # Below a full header, one number is enough to make a row.
            below = range(position, len(found))
            has_number = (any(map(looks_numeric, body.numeric_cells(r))) for r in found[position:])
            return next(compress(below, has_number), len(found))
    return next((i for i, record in enumerate(found) if body.holds(record)), len(found))


def _mostly_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell.lower() not in MISSING][-20:]
    return bool(present) and 2 * sum(map(looks_numeric, present)) >= len(present)


def _is_numbered_header(found: Sequence[Record], body: _Body) -> bool:
    """Names such as 0, 1, 2, years or wavelengths, above rows that are nothing like them."""

    def kind(record: Record) -> str | None:
        cells = body.numeric_cells(record)
        cells = cells if all(cell.isdecimal() for cell in cells[:1]) else cells[1:]
        if len(cells) >= 2 and all(cell.isdecimal() and len(cell) < 5 for cell in cells):
            values = [int(cell) for cell in cells]
            if 1900 <= values[0] <= 2100 and all(0 < b - a <= 10 for a, b in pairwise(values)):
                return "years"  # The rows below them may well rise in even steps too.
            if values == list(range(len(values))):
                return "steps"
        return "steps" if len(cells) >= _LEAST_SCALE_STEPS and _is_scale(cells) else None

    if len(found) < 3 or not (own := kind(found[0])) or own in map(kind, found[1:]):
        return False
    cells = body.numeric_cells(found[0])
    fractions = any(not c.lstrip("-").isdecimal() for c in body.numeric_cells(found[1])[1:])
    return fractions or len(cells) > 3 or not cells[0].isdecimal() or int(cells[0]) >= 1900


def _is_scale(cells: list[str]) -> bool:
    """Whether numbers rise or fall in even steps."""
    if not all(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in cells):
        return False
    steps = [b - a for a, b in pairwise(map(float, cells))]
    return all(abs(step - steps[0]) < abs(steps[0]) / 4 for step in steps)


def _pick_header(above: Sequence[Record], body: _Body) -> Record | None:
    """The fullest line of words above the rows. Two in a row leave the choice to the user."""
    worded = [r for r in above if any(c.lower() not in MISSING for c in body.numeric_cells(r))]
    plain = [record for record in worded if not record.is_comment and _may_name(record, body)]
    comments = [uncomment(record) for record in worded if record.is_comment]
    commented = [record for record in comments if record.filled == body.width]
    fullest = max((min(record.filled, body.width) for record in plain), default=0)
    if commented and fullest < body.width:
        return next((r for r in commented if r.cells[0] != "#types"), None)
    if not plain:
        return None
    header = [record for record in plain if min(record.filled, body.width) == fullest][-1]
    for upper, lower in pairwise(plain):
        stacked = upper.last_line + 1 == lower.line and header in (upper, lower)
        if stacked and (upper == header or upper.filled >= body.width):
            raise _two_headers(upper, lower)
        if stacked and all(_UNIT.fullmatch(cell) for cell in body.numeric_cells(lower)):
            raise _two_headers(upper, lower)
    return header


def _may_name(record: Record, body: _Body) -> bool:
    if record.cells[0].startswith("sep=") or not any(map(str.isalnum, "".join(record.cells))):
        return False
    if body.width == 2 and len(record.cells) == 1 and _splits_decimals(body):
        raise InputError(
            f"line {record.line} names one column, but the rows hold a comma: pass --separator ';'"
            " if that is a decimal comma, or --no-header if the line is a title"
        )
    return record.filled >= min(2, body.width) or not record.cells[0]


def _splits_decimals(body: _Body) -> bool:
    return all(row[0].lstrip("-").isdecimal() and row[1].isdecimal() for row in body.rows)


def _two_headers(upper: Record, lower: Record) -> InputError:
    return InputError(
        f"lines {upper.line} and {lower.line} both look like headers: pass --skip-lines"
        f" {lower.line} if line {lower.line} holds units or notes, or --header-line {lower.line}"
        " if it names the columns"
    )


def _given_header(found: Sequence[Record], line: int) -> Header:
    below = [record for record in found if record.line >= line]
    if not below or below[0].line != line:
        raise InputError(f"--header-line {line} is empty, or past the end")
    body = _Body(above_next_header(below, ()))
    header = below[0]
    return _header(uncomment(header) if header.filled > body.width else header, body)


def _header(record: Record, body: _Body) -> Header:
    cells = list(record.cells)
    while len(cells) > body.width and not cells[-1]:
        cells.pop()
    if len(cells) == body.width - 1 and _labels_rows(body):
        cells.insert(0, "")
    if len(cells) < body.width:
        raise InputError(
            f"line {record.line} names {len(cells)} columns, but the rows have {body.width};"
            " check --separator, or pass --header-line N or --no-header"
        )
    first_line = record.last_line + 1
    return Header(names.clean(cells), True, first_line, record.was_comment, bool(body.numeric))


def _labels_rows(body: _Body) -> bool:
    """R writes no name above its first column, which holds row names or row numbers."""
    first = body.columns[0]
    if all(cell.isdecimal() and len(cell) < 19 for cell in first):
        return len(first) > 1 and all(int(b) - int(a) == 1 for a, b in pairwise(first))
    return 0 not in body.numeric and len(set(first)) == len(first)
