"""Headers among the rows, as when files are joined or a writer changes its columns."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from dsmeans.tables.infer import layout, records
from dsmeans.tables.names import key

_IN_NUMBER = np.zeros(256, dtype=bool)
_IN_NUMBER[list(b"+-.0123456789")] = True
_LONGEST_NUMBER = 26


class HeaderFinder:
    """Finds the lines that name a table's columns again. Each step is dearer than the last, and
    sees fewer lines: those with no number at either end, with none at all,
    with a known name, and headers.
    """

    def __init__(self, header: layout.Header, separator: str, expected: Sequence[str]) -> None:
        self._header, self._separator = header, separator
        self._known = [set(map(key, names)) for names in (header.names, expected) if names]
        self._numbered = [name for name in header.names if _IN_NUMBER[name.encode()[0]]]

    def find(self, block: bytes, ends: np.ndarray) -> Iterator[tuple[int, list[str]]]:
        """The index and the cells of each header line. `ends` are the offsets after each line."""
        if not self._numbered and self._has_only_rows(np.frombuffer(block, np.uint8), ends):
            return
        text = pl.Series([b"\n" + block]).cast(pl.String)
        worded = text.str.extract_all(self._pattern())[0].unique().str.strip_prefix("\n")
        headers = {line: cells for line in self._naming(worded) if (cells := self._cells(line))}
        if headers:
            lines = pl.Series([block]).cast(pl.String).str.split("\n")[0]
            for index in lines.is_in(list(headers)).arg_true():
                yield index, headers[lines[index]]

    def _has_only_rows(self, data: np.ndarray, ends: np.ndarray) -> bool:
        """Whether each line plainly starts or ends with a number."""
        starts = np.concatenate([[0], ends])[:-1]
        last = ends[~_IN_NUMBER[data[starts]]] - 2
        last -= data[last] == ord("\r")
        for step in range(_LONGEST_NUMBER):
            inside = _IN_NUMBER[data[last]]
            if not (inside | ((data[last] == ord(self._separator)) & (step > 0))).all():
                return False
            last = last[inside] - 1
        return not len(last)

    def _pattern(self) -> str:
        """A line in which no cell is a number, unless that number is one of the names."""
        mark = r" \t" if self._separator == " " else rf"\x{ord(self._separator):02x}"
        word = rf'(?:[^-+.0-9 "\n{mark}]|[0-9]+[_ ]?[a-df-zA-DF-Z])[^\n{mark}]*'
        named = "".join(rf'|{pl.escape_regex(name)}[ "\r]*' for name in self._numbered)
        cell = rf'[ "]*(?:{word}{named})?'
        return rf"(?m)\n{cell}(?:[{mark}]{cell})*$"

    def _naming(self, lines: pl.Series) -> pl.Series:
        """Those in which some cell is a known name, to judge by its letters and digits alone."""
        cells = lines.str.replace_all("\t", " ") if self._separator == " " else lines
        letters = [re.sub(r"[\W_]", "", name) for known in self._known for name in known]
        bare = pl.element().str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "")
        named = cells.str.split(self._separator).list.eval(bare.is_in(list(filter(None, letters))))
        return lines.filter(named.list.any())

    def _cells(self, line: str) -> list[str] | None:
        cells = records.header_cells(line, self._separator, commented=self._header.commented)
        share = 0.5 if self._header.above_numbers else 1.0
        return cells if any(records.names_again(cells, k, share) for k in self._known) else None
